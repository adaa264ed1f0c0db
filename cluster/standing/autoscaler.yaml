# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: parsearch
spec:
  cluster: parsearch
  minimum: 1
  maximum: 8
