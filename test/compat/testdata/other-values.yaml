# Every Helm value of the last release, set to something else than its default.
image:
  repository: registry.example.com/listener-csi
  tag: other
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
  pullSecrets: [{name: registry-login}]
commonLabels: {team: storage}
preset: stable-nodes
listenerClasses: {own: {serviceType: NodePort}}
openshift: true
kubeletDir: /data/kubelet
kubernetesClusterDomain: example.internal
allowObjectOverrides: false
logLevel: 2
logFormat: json
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
  interval: 15s
prometheusRule:
  enabled: true
  labels: {release: prometheus}
networkPolicy:
  enabled: true
  apiServerPorts: [16443]
  apiServerPeers: [{ipBlock: {cidr: 192.0.2.0/24}}]
  metricsPeers: [{podSelector: {matchLabels: {app: prometheus}}}]
controller:
  replicas: 3
  resources: &resources
    requests: {cpu: 200m, memory: 200Mi}
    limits: {memory: 1Gi}
  priorityClassName: other
  nodeSelector: {kubernetes.io/os: other}
  tolerations: [{key: dedicated, operator: Exists}]
  affinity: &affinity
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: dedicated, operator: Exists}]}]
  topologySpreadConstraints: [{maxSkew: 2, topologyKey: example.com/rack, whenUnsatisfiable: ScheduleAnyway}]
  podAnnotations: {team: storage}
  extraArgs: [--v=3]
  extraEnv: [{name: GOGC, value: "50"}]
node:
  resources: *resources
  priorityClassName: other
  nodeSelector: {kubernetes.io/os: other}
  tolerations: [{key: dedicated, operator: Exists}]
  affinity: *affinity
  podAnnotations: {team: storage}
  extraArgs: [--v=3]
  extraEnv: [{name: GOGC, value: "50"}]
