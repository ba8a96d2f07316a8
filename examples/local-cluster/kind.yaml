# A local cluster for Docker Desktop or rootless Docker, where your computer cannot reach the nodes' IPs. It forwards a few ports
# from 127.0.0.1 to the node, and has Kubernetes give out only those. These commands come from each tool's documentation, and have
# not been run. Choose one:
#
#   kind create cluster --config examples/local-cluster/kind.yaml
#   minikube start --driver=docker --ports=127.0.0.1:30000-30009:30000-30009 --extra-config=apiserver.service-node-port-range=30000-30009
#   k3d cluster create --port 127.0.0.1:30000-30009:30000-30009@server:0 --k3s-arg --service-node-port-range=30000-30009@server:0
#
# Once listener-csi is installed, have its class of node ports publish that address in place of the node's:
#
#   kubectl wait --for=create --timeout=2m listenerclass/external-unstable
#   kubectl patch listenerclass external-unstable --type=merge --patch '{"spec": {"advertisedHost": "127.0.0.1"}}'
#
# A pod cannot reach another at that address, so it does not suit a clustered server.
#
# On macOS and Windows, cloud-provider-kind needs an administrator's rights, and cannot add a port to a load balancer later, as a
# shared one needs. "minikube tunnel" publishes 127.0.0.1 for every Service there, so only one Listener can have a given port number.
#
# On any system, an older k3d needs K3D_FIX_MOUNTS=1 in its environment, or the node plugin's pod is refused for a mount that is
# not shared.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer: {extraArgs: {service-node-port-range: 30000-30004}}
nodes:
  - role: control-plane
    extraPortMappings:
      - {containerPort: 30000, hostPort: 30000, listenAddress: 127.0.0.1}
      - {containerPort: 30001, hostPort: 30001, listenAddress: 127.0.0.1}
      - {containerPort: 30002, hostPort: 30002, listenAddress: 127.0.0.1}
      - {containerPort: 30003, hostPort: 30003, listenAddress: 127.0.0.1}
      - {containerPort: 30004, hostPort: 30004, listenAddress: 127.0.0.1}
