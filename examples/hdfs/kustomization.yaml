# HDFS for clients outside the cluster, on an unpatched Hadoop image. See docs/hdfs.md.
# Each role's class is the listener-class annotation in its file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namenode.yaml
  - datanode.yaml
configMapGenerator:
  - name: hdfs
    files: [core-site.xml, namenode.xml, datanode.xml]
