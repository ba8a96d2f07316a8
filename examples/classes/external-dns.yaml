# This class gives each Listener a load balancer and a DNS name. ExternalDNS, run with --source=service, writes
# the DNS record. The pod is told the name, so it starts without waiting for the load balancer.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: external-dns
spec:
  serviceType: LoadBalancer
  advertisedHost: "{listener}.{namespace}.db.example.com"
  serviceAnnotationTemplates:
    # ExternalDNS reads only the first key from 0.22 on, and only the second before that.
    external-dns.kubernetes.io/hostname: "{listener}.{namespace}.db.example.com"
    external-dns.alpha.kubernetes.io/hostname: "{listener}.{namespace}.db.example.com"
