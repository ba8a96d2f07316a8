# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: listener-system
  labels:
    # The node plugin is not privileged, but only this level admits its hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
