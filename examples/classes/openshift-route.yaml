# A passthrough Route for each Listener, under a host that the router chooses.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: openshift-route
spec:
  serviceType: ClusterIP
  openshiftRoute: {port: https}
