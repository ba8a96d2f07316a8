# The HBase example with all servers behind one load balancer. Only the class differs from ../hbase. It needs the DNS
# record that class.yaml describes. See docs/recipes.md#hbase.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../hbase/cluster-internal
  - class.yaml
patches:
  - target: {kind: StatefulSet, name: hbase-.*}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: hbase
