# HBase on Stackable's patched image, which listens on one port and advertises another. So it needs neither
# same-port nor a host name for each pod, and takes any of the preset classes. See docs/hbase.md.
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
  # The class of each role.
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
