apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../../../examples/hbase]
components: [../image]
replicas:
  - {name: hbase-rest, count: 0} # this build of HBase has no REST server
