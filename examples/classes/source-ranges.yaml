# A load balancer that admits only clients from the given networks. Replace them with your own.
# Remove sharedLoadBalancer to give each Listener a load balancer of its own. See docs/classes.md.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: external-office
spec:
  serviceType: LoadBalancer
  sharedLoadBalancer: {firstPort: 20000, lastPort: 20999}
  # The ranges do not cover node ports. If your load balancer needs those, remove this line and shut them in the nodes' firewall.
  loadBalancerAllocateNodePorts: false
  serviceOverrides:
    spec:
      loadBalancerSourceRanges: [192.0.2.0/24, 198.51.100.0/24]
