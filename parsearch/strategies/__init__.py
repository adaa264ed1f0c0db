"""What to evaluate next. Nothing here knows of Dask."""
