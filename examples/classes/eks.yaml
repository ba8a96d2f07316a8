# A class for EKS. The AWS Load Balancer Controller gives each Listener a Network Load Balancer, which is open to the
# internet. To admit only some clients, add the serviceOverrides of source-ranges.yaml; that needs version 2.6 of that controller.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: eks-public
spec:
  serviceType: LoadBalancer
  # AWS's webhook fills this in only when a Service is created, and not when an existing one becomes a LoadBalancer.
  # So if you change a class from another serviceType, set both in the same edit.
  loadBalancerClass: service.k8s.aws/nlb
  loadBalancerAllocateNodePorts: false
  # A new load balancer's name does not resolve at once.
  waitForDNS: true
  serviceAnnotations:
    # Without this, or with "internal", only clients in the VPC get in.
    service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
    # Without node ports, the targets must be the pods' IPs. Those must be in the VPC, as they are with EKS's own CNI.
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
    # The pod is in one zone, and the load balancer has an IP in each.
    service.beta.kubernetes.io/aws-load-balancer-attributes: load_balancing.cross_zone.enabled=true
    # Otherwise a server that dials its own address may hang.
    service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: preserve_client_ip.enabled=false
