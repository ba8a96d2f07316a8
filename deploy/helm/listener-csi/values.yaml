# To keep a default, leave its key out of your own file. Helm takes a key with no value as a request to delete that key, and
# then reports it as a missing property.

image:
  # The repository that holds the image. In the chart of a release, it is the one that "make release" was given.
  repository: localhost/listener-csi
  # The image's tag. If it is empty, the chart's appVersion is used.
  tag: ""
  # The image's digest, such as sha256:6c3c62..., which "make push" prints. If it is set, it decides which image runs.
  digest: ""
  pullPolicy: IfNotPresent
  # The Secrets for pulling the image, for example [{name: registry-login}].
  pullSecrets: []

# Labels for every object of the chart, and for its pods. They are in no selector, so you can change them later.
commonLabels: {}

# The set of ListenerClasses that the controller creates if they are missing: ephemeral-nodes, stable-nodes or none.
# A deleted class comes back after five seconds, unless that would change the Service or the address of a Listener.
preset: ephemeral-nodes

# Your own ListenerClasses: each name, with its spec. The controller creates them, and keeps them as they are written here.
# One with the name of a preset's class replaces that. For example:
#
#   listenerClasses:
#     external-shared:
#       serviceType: LoadBalancer
#       sharedLoadBalancer: {firstPort: 20000, lastPort: 20999}
#
# The controller gives each the label listeners.stackable.tech/declared, and overwrites a class of that name which was there
# before. It deletes a class that leaves this value once nothing uses it, or an hour later if a pod or claim still named it. An
# uninstall leaves the classes. If the API server refuses one, the controller logs why, and "kubectl listener check" fails.
#
# They are not objects of the chart, because a first installation would fail on a class whose CRD comes with it.
listenerClasses: {}

# Whether to add the SecurityContextConstraints that OpenShift needs, even if Helm cannot see that the cluster has that kind.
# Set it when you render the chart for OpenShift without a connection to the cluster.
openshift: false

# kubelet's directory on the nodes. It must be the same as kubelet's --root-dir, and have at most 56 characters.
# k0s uses /var/lib/k0s/kubelet, and MicroK8s uses /var/snap/microk8s/common/var/lib/kubelet.
kubeletDir: /var/lib/kubelet

# The cluster's DNS domain, such as cluster.local. If it is empty, the controller reads it from its own pod's DNS
# configuration.
kubernetesClusterDomain: ""

# Whether Listeners may use spec.objectOverrides, as far as the allowOverrides of their class lets them. False means
# allowOverrides: None for every class.
allowObjectOverrides: true

certificates:
  # Whether volumes can have the option tls. It makes the node plugin privileged, and gives both components the rights that
  # docs/security.md lists. Before you turn it off, remove the pods that have certificates: the plugin could not unmount those.
  enabled: true

injection:
  # Whether the annotation listeners.stackable.tech/inject gives a pod a listener volume. The chart adds the policy for that only
  # where the cluster serves its kind. When you render the chart without a connection to the cluster, say that it does:
  #
  #   helm template --api-versions admissionregistration.k8s.io/v1/MutatingAdmissionPolicy
  #
  # Before Kubernetes 1.36, write v1beta1 for v1. After upgrading the cluster to 1.36, run "helm upgrade" before you turn v1beta1 off.
  enabled: true

# klog's verbosity. At 0, each change that a component makes is logged. 4 adds each CSI call.
logLevel: 0

# The format of both components' logs: text or json.
logFormat: text

# These two need the Prometheus Operator. Their labels must match your Prometheus's serviceMonitorSelector and
# ruleSelector, for example {release: kube-prometheus-stack}.
serviceMonitor:
  enabled: false
  labels: {}
  # How often to scrape, such as 30s. If it is empty, Prometheus decides.
  interval: ""
prometheusRule:
  enabled: false
  labels: {}

# NetworkPolicies that admit only what the controller and the node plugin need: their health ports, the metrics, the API
# server and DNS. The test cluster's network enforces no policy, so the tests check only their form.
networkPolicy:
  enabled: false
  # The ports that the API server itself listens on. "kubectl get endpointslices kubernetes -n default" shows them.
  apiServerPorts: [443, 6443, 8443]
  # The API server's addresses, such as [{ipBlock: {cidr: 10.0.0.0/28}}]. If there are none, any address is admitted.
  # Leave it empty with Cilium, whose ipBlock by default does not match the cluster's own nodes.
  apiServerPeers: []
  # Who may read the metrics, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]. If there
  # are none, anybody may.
  metricsPeers: []

controller:
  # A new pod can start only while at least one replica runs. Pods that are already running do not need the controller.
  replicas: 2
  # The chart sets GOMEMLIMIT to 80% of the memory limit, if that is written in Mi, Gi, M or G. See docs/operations.md#sizing.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  priorityClassName: system-cluster-critical
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  # If this is empty, the replicas prefer to run on different nodes.
  affinity: {}
  # A constraint without a labelSelector counts the controller's own pods.
  topologySpreadConstraints: []
  podAnnotations: {}
  # More arguments, such as [--sync-period=1h]. They follow the chart's own, and so override those.
  extraArgs: []
  # More environment variables, such as [{name: GOGC, value: "100"}]. Each replaces the chart's own of the same name.
  extraEnv: []

node:
  resources:
    requests: {cpu: 5m, memory: 32Mi}
    limits: {memory: 96Mi}
  priorityClassName: system-node-critical
  # A pod cannot mount a listener volume on a node without the plugin. So take care if you narrow nodeSelector,
  # tolerations or affinity.
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  podAnnotations: {}
  extraArgs: []
  extraEnv: []
