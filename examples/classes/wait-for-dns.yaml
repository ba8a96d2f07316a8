# This class gives each Listener a load balancer and a DNS name, whose record ExternalDNS writes. A pod starts only once
# its name resolves, so a server that looks up its own name does not crash. Without advertisedHost, the class would wait
# for the load balancer's own name instead, as a Network Load Balancer on AWS needs.
#
# The controller asks the name servers of the name's zone, and the cluster's DNS only once they all have the name. So it leaves no
# denial in that cache. These cases differ:
#
#   - If somebody else has asked too early, the controller waits for a denial that ends within 45 s. If it lasts longer, the name is
#     published anyway, and the pod may fail to resolve it until the denial expires.
#   - If the zone's servers cannot be reached, as behind a firewall or in a private zone, the controller asks the cluster's DNS. A
#     cached denial then adds its whole lifetime to the wait. Allow the traffic, or lower the TTL of the zone's SOA record. A wildcard
#     CNAME record whose target does not exist yet has the same effect.
#   - If the zone lacks the name for five minutes, the controller asks the cluster's DNS too, which may have a record of its own.
#   - A short name that needs a search domain never resolves, and neither does one that is only in a pod's hostAliases.
#
# To try a name without caching a denial, ask the zone's server: dig +norecurse @SERVER NAME. The tests use CoreDNS, and no cloud's DNS.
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
