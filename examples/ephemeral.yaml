# A pod whose listener volume is a generic ephemeral volume. Use this form in place of an inline volume if
# Stackable's secret-operator issues the pod's certificate, because it finds Listeners only through claims.
# The claim and its Listener, both named ephemeral-listener, live as long as the pod. See docs/volume.md.
#
# secret-operator has further rules, which follow from its source and have not been tested against it:
#
#   - It reads listener-class, listener-name and a Listener's className letter for letter, whereas listener-csi ignores capitals
#     and spaces there.
#   - It does not read options on the pod, so the claim's own class or Listener must go on existing. If such an option moves the
#     volume to a NodePort class, add "node" to the annotation secrets.stackable.tech/scope.
#   - It does not fill in {ordinal}. seats.yaml says what to do.
apiVersion: v1
kind: Pod
metadata:
  name: ephemeral
  labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: ephemeral}
  annotations:
    # Only OpenShift reads this annotation. Without it, a pod that an administrator creates is admitted under
    # the SCC anyuid, and OpenShift then refuses the label that listener-csi must add. See docs/install.md#on-openshift.
    openshift.io/required-scc: restricted-v2
spec:
  volumes:
    - name: listener
      ephemeral:
        volumeClaimTemplate:
          metadata:
            labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: ephemeral}
            annotations: {listeners.stackable.tech/listener-class: external-unstable}
          spec:
            storageClassName: listeners.stackable.tech
            accessModes: [ReadWriteMany]
            resources: {requests: {storage: "1"}}
  containers:
    - name: server
      image: busybox:1
      command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
      ports:
        - {name: http, containerPort: 8080}
      volumeMounts:
        - {name: listener, mountPath: /listener, readOnly: true}
  terminationGracePeriodSeconds: 1
