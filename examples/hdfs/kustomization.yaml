# HDFS for clients outside the cluster, on an unpatched Hadoop image. See docs/recipes.md#hdfs.
# To change a role's ListenerClass, edit the annotation listener-class in namenode.yaml or datanode.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namenode.yaml
  - datanode.yaml
configMapGenerator:
  - name: hdfs
    files: [core-site.xml, namenode.xml, datanode.xml]
