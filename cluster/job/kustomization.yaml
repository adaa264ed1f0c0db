# One `parsearch run`, with a cluster that lasts as long as it does.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: parsearch
resources:
  - job.yaml
  - autoscaler.yaml
  - network-policy.yaml
images:
  - name: parsearch
    newName: registry.example.com/parsearch
    newTag: "1"
patches:
  - target: {kind: DaskAutoscaler}
    patch: |
      - {op: replace, path: /spec/maximum, value: 8}
  # The arguments of `parsearch run`. /runs is the volume, so keep --out under it.
  # A worker runs one fit for each core of its limit.
  - target: {kind: DaskJob}
    patch: |
      - op: replace
        path: /spec/job/spec/containers/0/args
        value: [--example, digits, --out, /runs/digits]
      - op: replace
        path: /spec/cluster/spec/worker/spec/containers/0/resources
        value: {requests: {cpu: "2", memory: 4Gi}, limits: {cpu: "2", memory: 4Gi}}
