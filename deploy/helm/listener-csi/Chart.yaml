apiVersion: v2
name: listener-csi
description: Tells each pod the address at which clients outside the cluster reach it
# "make generate" copies both versions from internal/version.
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.30.0-0"
