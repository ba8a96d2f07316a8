# A class for EKS. The pods of a namespace share a Network Load Balancer, which is open to the internet. To admit only some
# clients, add the serviceOverrides of source-ranges.yaml; that needs version 2.6 of the AWS Load Balancer Controller.
#
# TCP and UDP on one number need a further annotation of that controller. IP targets come from our EndpointSlices, so they need its
# flag --enable-endpoint-slices, which older versions have off.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: eks-public-shared
spec:
  serviceType: LoadBalancer
  loadBalancerClass: service.k8s.aws/nlb
  # Each port takes one of the security group's 60 rules for each source range, so this leaves room for three ranges.
  # Each port also takes one of the load balancer's 500 targets for each node, so lower it if you have more than 25 nodes.
  sharedLoadBalancer: {firstPort: 20000, lastPort: 20999, portsPerBalancer: 20}
  # A new load balancer's name does not resolve at once.
  waitForDNS: true
  serviceAnnotations:
    # Without this, or with "internal", only clients in the VPC get in.
    service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
    # loadBalancerAllocateNodePorts: false needs "ip" here. Every volume then needs the option same-port, because AWS opens
    # the nodes' security group for the load balancer's numbers, and not for the pods' own.
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: instance
    # A spare port has no healthy target, so DNS cannot steer clients to a zone. Each zone must reach every target.
    service.beta.kubernetes.io/aws-load-balancer-attributes: load_balancing.cross_zone.enabled=true
    # Otherwise a server that dials its own address may hang.
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: preserve_client_ip.enabled=false
