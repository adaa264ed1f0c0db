# The Dask operator as released on PyPI, in place of its published image.
FROM localhost/base:lab
RUN useradd --uid 1000 --create-home dask && pip install --no-cache-dir dask-kubernetes
USER 1000
ENTRYPOINT ["kopf", "run", "-m", "dask_kubernetes.operator.controller"]
