apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: parsearch-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
