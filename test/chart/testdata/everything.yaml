# These values turn on everything that the chart leaves off. test/e2e/lifecycle installs them.
commonLabels: {team: data, cost-centre: 20260101, billed: true}
listenerClasses:
  public:
    serviceType: NodePort
    serviceAnnotations:
      example.com/note: '$(GOGC), $$, "quotes" and {{ braces }} stay text'
  external-stable: {serviceType: NodePort, pinnedNodePorts: true}
serviceMonitor: {enabled: true, interval: 30s, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus, team: platform}}
networkPolicy:
  enabled: true
  apiServerPeers: [{ipBlock: {cidr: 198.18.0.1/32}}]
  metricsPeers: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
controller:
  extraArgs: [--sync-period=1h]
  extraEnv: [{name: GOGC, value: 100}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway}]
node:
  extraArgs: [--v=2]
  extraEnv: [{name: HOST, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.hostIP}}}]
