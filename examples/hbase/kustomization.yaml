# HBase for clients outside the cluster, on an unpatched image. It needs the DNS record that class.yaml describes.
# See docs/recipes.md#hbase.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - cluster-internal
  - class.yaml
# These patches set the ListenerClass of each role. The master and the RegionServers need a class that gives
# each pod a host name of its own.
patches:
  - target: {kind: StatefulSet, name: hbase-zookeeper}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: hbase-external
  - target: {kind: StatefulSet, name: hbase-master}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: hbase-external
  - target: {kind: StatefulSet, name: hbase-regionserver}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: hbase-external
  - target: {kind: StatefulSet, name: hbase-rest}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: hbase-external
