# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: parsearch-job
spec:
  cluster: parsearch-job
  minimum: 1
  maximum: 8
