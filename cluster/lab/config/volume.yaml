apiVersion: v1
kind: PersistentVolume
metadata: {name: runs}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  hostPath: {path: /var/lib/runs}
