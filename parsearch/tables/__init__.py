"""From a table file to a learning problem: reading, splitting, preparing, and the models to try.

Nothing is imported here, because the command line reads ``errors`` and ``options`` at start-up.
"""
