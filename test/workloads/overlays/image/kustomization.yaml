# Swaps every image for the one that servers.sh builds.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
images:
  - {name: alpine/openssl, newName: servers, newTag: "1"}
  - {name: apache/hadoop, newName: servers, newTag: "1"}
  - {name: oci.stackable.tech/sdp/hbase, newName: servers, newTag: "1"}
  - {name: registry.example.com/hbase, newName: servers, newTag: "1"}
  - {name: trinodb/trino, newName: servers, newTag: "1"}
  - {name: zookeeper, newName: servers, newTag: "1"}
