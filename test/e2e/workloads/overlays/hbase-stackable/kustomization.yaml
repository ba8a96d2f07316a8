apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../../../../examples/hbase/stackable]
components: [../image]
# The patched HBase comes only as an image. So these pods get their volumes and configuration, and start no server.
replicas:
  - {name: hdfs-namenode, count: 0}
  - {name: hdfs-datanode, count: 0}
patches:
  - target: {kind: StatefulSet, name: hbase-.*}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/command, value: [sleep, 1h]}
      - {op: remove, path: /spec/template/spec/containers/0/readinessProbe}
