# One load balancer for all pods of a namespace. Each port of each pod gets a number of its own on it.
# Open the range in your firewall. See docs/classes.md#one-load-balancer-for-many-pods.
#
# The shared Service has no selector, and many ports. Only MetalLB's controller, with kube-proxy, has been tried with that. These
# notes come from each provider's documentation or source, so check them against your version:
#
#   AWS           A Network Load Balancer has at most 50 ports. Start from eks-shared.yaml.
#   GKE           Above five ports, a whole range is forwarded. An external load balancer's forwarding rule is made again when that
#                 range grows, which interrupts traffic. TCP beside UDP needs a recent version and its loadBalancerClass.
#   Azure         A network interface takes 300 rules. Each TCP port has a probe, and a new pod gets traffic once that passes.
#   DigitalOcean  One number cannot carry both TCP and UDP. Keep the default health check, because the alternative probes the
#                 first port, which may be spare.
#   Hetzner       It has no UDP, and few ports: second-hand figures run from 5 to 30, by plan. Set portsPerBalancer.
#   OpenStack     Each port takes a listener and a pool of the project's quota in Octavia.
#   k3s           Each port is a container on each node. Opening ports replaces those, which may break connections. Two namespaces
#                 cannot use the same range.
#   MetalLB       Its speakers announce the address while any port has a ready pod.
#   kube-vip      It needs the annotation in kube-vip.yaml.
#   OpenShift     OVN-Kubernetes ignores our EndpointSlices on a primary user-defined network.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: external-shared
spec:
  serviceType: LoadBalancer
  sharedLoadBalancer: {firstPort: 20000, lastPort: 20999}
