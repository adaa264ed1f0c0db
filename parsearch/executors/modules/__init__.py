"""Makes the user's own modules, in the processes that fit, what they are in the caller.

Pickles name a module's functions and classes, and leave the rest to an import, which gives the file on disk
and none of the changes made since. So the caller notes which modules a job refers to (`references`) and
describes their contents (`capture`, `nodes`). A child imports them as usual and then changes them to match
(`restore`). They keep their names, so fitted models come back as instances of the caller's own classes.
"""
