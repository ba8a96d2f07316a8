# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: listener-controller
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: listener-csi
      app.kubernetes.io/component: controller
---
apiVersion: v1
kind: Service
metadata:
  name: listener-controller-metrics
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "8080"
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: listener-controller
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: listener-csi
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/name: listener-csi
        app.kubernetes.io/component: controller
        app.kubernetes.io/version: "0.3.0"
    spec:
      serviceAccountName: listener-controller
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-cluster-critical
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: listener-csi
                    app.kubernetes.io/component: controller
      containers:
        - name: controller
          command: [/controller]
          args:
            - --preset=ephemeral-nodes
            - --allow-object-overrides=true
            - --certificates
            - --v=0
          env:
            - name: GOGC
              value: "50"
            - name: GOMEMLIMIT
              value: 419430KiB
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          image: "localhost/listener-csi:0.3.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
# The controller has no rate limit of its own. Since pods wait for it, it queues with Kubernetes' own controllers.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: listener-controller
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
spec:
  priorityLevelConfiguration: {name: workload-high}
  matchingPrecedence: 1000
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: listener-controller, namespace: listener-system}
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
