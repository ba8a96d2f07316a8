# A load balancer and a DNS name for each Listener. ExternalDNS, with --source=service, writes the record.
# The pod starts at once, without waiting for the load balancer.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: external-dns
spec:
  serviceType: LoadBalancer
  advertisedHost: "{listener}.{namespace}.db.example.com"
  serviceAnnotationTemplates:
    external-dns.alpha.kubernetes.io/hostname: "{listener}.{namespace}.db.example.com"
