"""Child processes that protect a Dask worker from the fits it runs.

Each worker thread hands its task to a child (`pool`). Children are forked from one single-threaded process
that has already imported scikit-learn (`fork_server`), and map their data from nameless files (`blobs`).
"""
