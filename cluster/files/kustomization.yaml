# A pod that only mounts the jobs' volume, for `kubectl cp`. It ends by itself after an hour.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: parsearch
resources:
  - pod.yaml
images:
  - name: parsearch
    newName: registry.example.com/parsearch
    newTag: "1"
