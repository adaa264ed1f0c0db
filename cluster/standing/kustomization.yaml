# A cluster that stays up between searches, and shrinks to its fewest workers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: parsearch
resources:
  - cluster.yaml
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
  # A worker runs one fit for each core of its limit.
  - target: {kind: DaskCluster}
    patch: |
      - op: replace
        path: /spec/worker/spec/containers/0/resources
        value: {requests: {cpu: "2", memory: 4Gi}, limits: {cpu: "2", memory: 4Gi}}
