# Gives each pod a host name of its own, on node ports. Put in your own domain, and publish a record that both
# clients and pods can resolve:
#
#   *.<namespace>.hbase.example.com.  A  <the IP of one or more nodes>
#
# Any node will do, since each forwards a node port to its pod.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: hbase-external
spec:
  serviceType: NodePort
  serviceExternalTrafficPolicy: Cluster
  advertisedHost: "{pod}.{namespace}.hbase.example.com"
