# Applied once. The run folders' claim is here and not with the job, so that deleting a job keeps its results.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: parsearch
resources:
  - namespace.yaml
  - role.yaml
  - account.yaml
  - runs.yaml
