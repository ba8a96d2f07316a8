# The HDFS example with three DataNodes, all behind one load balancer. Apart from the number of replicas, only the
# class's name differs. Create that class first, from ../classes/shared-load-balancer.yaml. See docs/recipes.md#hdfs.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../hdfs
replicas:
  - {name: hdfs-datanode, count: 3}
patches:
  - target: {kind: StatefulSet, name: hdfs-namenode}
    patch: |
      - op: replace
        path: /spec/volumeClaimTemplates/0/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-shared
  - target: {kind: StatefulSet, name: hdfs-datanode}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/ephemeral/volumeClaimTemplate/metadata/annotations/listeners.stackable.tech~1listener-class
        value: external-shared
