# For a notebook or a CI job that makes clusters. The pods of a search have no Kubernetes credentials at all.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: parsearch-user
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: parsearch-user
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: parsearch-user
subjects:
  - kind: ServiceAccount
    name: parsearch-user
