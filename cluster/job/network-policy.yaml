# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: parsearch-job
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: parsearch-job
  policyTypes:
  - Ingress
  ingress:
  - from:
    - podSelector:
        matchLabels:
          dask.org/cluster-name: parsearch-job
  - from:
    - podSelector:
        matchLabels:
          parsearch/client-of: parsearch-job
    ports:
    - port: 8786
  - from:
    - namespaceSelector: {}
      podSelector:
        matchLabels:
          app.kubernetes.io/name: dask-kubernetes-operator
    ports:
    - port: 8787
