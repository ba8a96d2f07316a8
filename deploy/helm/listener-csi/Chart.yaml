apiVersion: v2
name: listener-csi
description: Tells each pod the address at which clients outside the cluster reach it
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
