# HBase on Stackable's patched image, whose servers can listen on one port and advertise another. They need neither
# the option same-port nor a host name for each pod, so any of the preset ListenerClasses works. See docs/recipes.md#hbase.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../cluster-internal
images:
  - name: registry.example.com/hbase
    newName: oci.stackable.tech/sdp/hbase
    newTag: 2.6.6-stackable26.7.0
configMapGenerator:
  - name: hbase
    behavior: merge
    files: [master.xml, regionserver.xml]
patches:
  - target: {kind: StatefulSet, name: hbase-(master|regionserver)}
    path: unpatched-only.yaml
  # The remaining patches set the ListenerClass of each role.
  - target: {kind: StatefulSet, name: hbase-zookeeper}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-stable
  - target: {kind: StatefulSet, name: hbase-master}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-unstable
  - target: {kind: StatefulSet, name: hbase-regionserver}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-unstable
  - target: {kind: StatefulSet, name: hbase-rest}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-unstable
