# "kubectl listener check" waits until its shared load balancer is gone. test/e2e tests the default, which is a minute.
resources: [../../../../deploy/manifests]
patches:
  - target: {kind: Deployment, name: listener-controller}
    patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "--shared-load-balancer-grace=15s"}]'
