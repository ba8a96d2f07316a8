# A pod with an inline listener volume, the shortest form: it needs no claim and no PersistentVolume.
# The controller exposes the pod through a Listener named inline-listener, which lives as long as the pod.
# The pod finds its address under /listener. See docs/volume.md.
apiVersion: v1
kind: Pod
metadata:
  name: inline
  labels: {app.kubernetes.io/name: example, app.kubernetes.io/instance: inline}
  annotations:
    # Only OpenShift reads this annotation. Without it, a pod that an administrator creates is admitted under
    # the SCC anyuid, and OpenShift then refuses the label that listener-csi must add. See docs/install.md#on-openshift.
    openshift.io/required-scc: restricted-v2
spec:
  volumes:
    - name: listener
      csi:
        driver: listeners.stackable.tech
        volumeAttributes: {listeners.stackable.tech/listener-class: external-unstable}
  containers:
    - name: server
      image: busybox:1
      command: [sh, -c, 'hostname >/tmp/index.html && exec httpd -f -p 8080 -h /tmp']
      ports:
        - {name: http, containerPort: 8080}
      volumeMounts:
        - {name: listener, mountPath: /listener, readOnly: true}
  terminationGracePeriodSeconds: 1
