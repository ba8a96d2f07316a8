# Node ports on nodes behind NAT, pinned, and freed when a node is gone for good.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: public-nodes
spec:
  serviceType: NodePort
  nodeAddress: {annotation: example.com/public-ip, types: [ExternalDNS, ExternalIP]}
  pinnedNodePorts: true
  releasePinAfter: 10m
