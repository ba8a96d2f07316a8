# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: listener-csi-node
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: node
    app.kubernetes.io/version: "0.3.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: listener-csi
      app.kubernetes.io/component: node
  updateStrategy:
    # Two plugins of one name must not overlap on a node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: listener-csi
        app.kubernetes.io/component: node
        app.kubernetes.io/version: "0.3.0"
    spec:
      serviceAccountName: listener-csi-node
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: system-node-critical
      tolerations:
      - operator: Exists
      containers:
        - name: node
          command: [/csi-node]
          args:
            - --node-name=$(NODE_NAME)
            - --pod-uid=$(POD_UID)
            - "--kubelet-dir=/var/lib/kubelet"
            - --v=0
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: spec.nodeName
            - name: POD_UID
              valueFrom:
                fieldRef:
                  apiVersion: v1
                  fieldPath: metadata.uid
            - name: GOMAXPROCS
              value: "1"
            - name: GOGC
              value: "25"
            - name: GOMEMLIMIT
              value: 78643KiB
          ports:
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
              memory: 96Mi
            requests:
              cpu: 5m
              memory: 32Mi
          # A plugin that cannot watch is not ready, so a bad rollout stops at its first nodes.
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 2
          securityContext:
            # kubelet's directories are root's.
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            # To mount the tmpfs that holds a pod's key.
            privileged: true
          volumeMounts:
            - name: plugin
              mountPath: "/var/lib/kubelet/plugins/listeners.stackable.tech"
            - name: pods
              mountPath: "/var/lib/kubelet/pods"
              # Without it, this container would keep other pods' volumes mounted after kubelet has unmounted them.
              mountPropagation: Bidirectional
            - name: registry
              mountPath: "/var/lib/kubelet/plugins_registry"
      # Created if missing, so that a wrong kubeletDir gets the plugin's own explanation instead of a mount error.
      volumes:
        - name: plugin
          hostPath: {path: "/var/lib/kubelet/plugins/listeners.stackable.tech", type: DirectoryOrCreate}
        - name: pods
          hostPath: {path: "/var/lib/kubelet/pods", type: DirectoryOrCreate}
        - name: registry
          hostPath: {path: "/var/lib/kubelet/plugins_registry", type: DirectoryOrCreate}
