# A TLSRoute for each Listener, all behind one Gateway. *.edge.example.com must resolve to the Gateway.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: gateway
spec:
  serviceType: ClusterIP
  gateway:
    parentRef: {name: edge, namespace: infra, sectionName: tls}
    protocol: TLS
    host: "{listener}.{namespace}.edge.example.com"
