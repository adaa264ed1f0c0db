"""Tasks on Dask. No other package imports it."""
