# This class gives each Listener a TLSRoute on the Gateway of Traefik's Helm chart. That Gateway listens on 8443,
# but clients reach it through a Service on 443, so advertisedPorts publishes 443 instead.
#
# Do not change the Gateway's own port instead, because it must be one of Traefik's entry points. By default, the chart's Gateway has
# only the HTTP entry "web", and admits only routes of its own namespace. In the chart's value gateway.listeners, add an entry
# "websecure" with the protocol TLS and the mode Passthrough, and widen its namespacePolicy. The tests run Traefik behind such a
# Service, but they do not install its chart.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: traefik
spec:
  serviceType: ClusterIP
  gateway:
    parentRef: {name: traefik-gateway, namespace: traefik, sectionName: websecure}
    protocol: TLS
    port: https
    host: "{listener}.{namespace}.edge.example.com"
  advertisedPorts: {https: 443}
