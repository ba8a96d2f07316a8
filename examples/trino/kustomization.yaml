# Trino over HTTPS. It needs a TLS Secret trino-ca, which holds the CA that signs the coordinator's certificate.
# The coordinator's class is in listener.yaml; workers are never exposed. See docs/trino.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - listener.yaml
  - coordinator.yaml
  - worker.yaml
configMapGenerator:
  - name: trino
    files: [coordinator.properties, worker.properties, jvm.config]
    literals:
      - node.properties=node.environment=example
      - tpch.properties=connector.name=tpch
