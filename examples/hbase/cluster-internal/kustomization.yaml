# HBase for clients inside the cluster, on an unpatched image. Each server advertises the DNS name of its
# Listener's Service. The other two variants build on this one. See docs/recipes.md#hbase.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../hdfs
  - zookeeper.yaml
  - master.yaml
  - regionserver.yaml
  - rest.yaml
images:
  # Name your own image here. It needs bash, and the bin/ directory of an Apache HBase release on its PATH.
  - {name: hbase, newName: registry.example.com/hbase, newTag: "2.6"}
configMapGenerator:
  - name: hbase
    files: [common.xml, master.xml, regionserver.xml, rest.xml]
  - name: hbase-zookeeper
    files: [zoo.cfg]
patches: # Only HBase uses this HDFS, so it is not exposed outside the cluster.
  - target: {kind: StatefulSet, name: hdfs-namenode}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: cluster-internal
  - target: {kind: StatefulSet, name: hdfs-datanode}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/ephemeral/volumeClaimTemplate/metadata/annotations/listeners.stackable.tech~1listener-class
        value: cluster-internal
