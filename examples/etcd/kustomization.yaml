# Create the class first, from ../classes/shared-load-balancer.yaml.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [etcd.yaml, client.yaml]
