# This class puts all pods of a namespace behind one load balancer, each under a host name of its own. Replace
# example.com with your domain. ExternalDNS then publishes this record, which both clients and pods must resolve:
#
#   *.<namespace>.hbase.example.com.  A  <the IP of the Service hbase-shared-1>
#
# HBase looks its own name up when it starts, so the pods wait for that record.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerClass
metadata:
  name: hbase
spec:
  serviceType: LoadBalancer
  # The record can lead to only one load balancer, so the range is no larger than what one takes.
  sharedLoadBalancer: {firstPort: 20000, lastPort: 20049}
  advertisedHost: "{pod}.{namespace}.hbase.example.com"
  serviceAnnotationTemplates:
    # ExternalDNS reads only the first key from 0.22 on, and only the second before that.
    external-dns.kubernetes.io/hostname: "*.{namespace}.hbase.example.com"
    external-dns.alpha.kubernetes.io/hostname: "*.{namespace}.hbase.example.com"
  waitForDNS: true
