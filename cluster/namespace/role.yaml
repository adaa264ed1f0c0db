# Written by `make manifests`. Make your changes in kustomization.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: parsearch-user
rules:
- apiGroups:
  - kubernetes.dask.org
  resources:
  - daskclusters
  verbs:
  - create
  - list
  - delete
- apiGroups:
  - kubernetes.dask.org
  resources:
  - daskworkergroups
  verbs:
  - delete
- apiGroups:
  - kubernetes.dask.org
  resources:
  - daskautoscalers
  verbs:
  - create
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - secrets
  verbs:
  - create
- apiGroups:
  - networking.k8s.io
  resources:
  - networkpolicies
  verbs:
  - create
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - pods/portforward
  verbs:
  - get
  - create
