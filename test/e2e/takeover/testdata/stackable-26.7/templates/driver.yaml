apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: listeners.stackable.tech}
spec: {attachRequired: false, podInfoOnMount: true, fsGroupPolicy: File, volumeLifecycleModes: [Ephemeral, Persistent]}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: listeners.stackable.tech}
provisioner: listeners.stackable.tech
volumeBindingMode: WaitForFirstConsumer
