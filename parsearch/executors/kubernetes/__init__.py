"""Dask clusters on Kubernetes, made through the Dask operator."""
