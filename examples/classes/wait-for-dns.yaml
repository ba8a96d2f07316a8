# This class gives each Listener a load balancer and a DNS name, whose record ExternalDNS writes. A pod starts only once
# its name resolves, so a server that looks up its own name does not crash. Without advertisedHost, the class would wait
# for the load balancer's own name instead, as a Network Load Balancer on AWS needs.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: wait-for-dns
spec:
  serviceType: LoadBalancer
  waitForDNS: true
  advertisedHost: "{listener}.{namespace}.dns.example.com"
  serviceAnnotationTemplates:
    # ExternalDNS reads only the first key from 0.22 on, and only the second before that.
    external-dns.kubernetes.io/hostname: "{listener}.{namespace}.dns.example.com"
    external-dns.alpha.kubernetes.io/hostname: "{listener}.{namespace}.dns.example.com"
