apiVersion: v1
kind: Namespace
metadata:
  name: parsearch
  labels:
    pod-security.kubernetes.io/enforce: restricted
