# A class for kube-vip. It gives a Service no address before that has endpoints, and a pod does not start before it has its
# address. The annotation ends that wait, but only with the traffic policy Cluster.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: kube-vip
spec:
  serviceType: LoadBalancer
  serviceExternalTrafficPolicy: Cluster
  serviceAnnotations:
    kube-vip.io/allow-reconcile-without-endpoints: "true"
