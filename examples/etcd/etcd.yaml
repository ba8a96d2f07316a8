# Three etcd members behind one load balancer, in an image that has no shell. See docs/recipes.md#etcd.
# Members and clients need a certificate from the namespace's CA, so whoever can run a pod in this namespace can write.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: etcd
spec:
  replicas: 3 # To change this later, use "etcdctl member add" or "remove" too.
  podManagementPolicy: Parallel # Each pod waits until all three have an address.
  selector:
    matchLabels: {app.kubernetes.io/name: etcd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: etcd}
      annotations:
        listeners.stackable.tech/inject: external-shared
        listener.listeners.stackable.tech/listener-group: etcd
        listener.listeners.stackable.tech/launcher: "true"
        listener.listeners.stackable.tech/tls: "true"
        # etcd reads its address and its roots only at its start, so it must not have the option reload.
        listener.listeners.stackable.tech/on-address-change: Restart
    spec:
      containers:
        - name: etcd
          image: gcr.io/etcd-development/etcd:v3.6.17
          command: [/usr/local/bin/etcd] # The launcher is put before this.
          args:
            - --name=$(POD)
            - --data-dir=/var/lib/etcd/data
            - --initial-cluster=${listener.list.cluster}
            - --initial-advertise-peer-urls=https://$(POD)-listener:2380
            - --advertise-client-urls=https://${listener.endpoint.client}
            - --listen-peer-urls=https://0.0.0.0:2380
            - --listen-client-urls=https://0.0.0.0:2379
            - --listen-metrics-urls=http://0.0.0.0:2381 # It has no TLS. It is not among the ports below, so it is not exposed.
            - --cert-file=/listener/tls/tls.crt
            - --key-file=/listener/tls/tls.key
            - --trusted-ca-file=/listener/tls/ca.crt
            - --client-cert-auth
            - --peer-cert-file=/listener/tls/tls.crt
            - --peer-key-file=/listener/tls/tls.key
            - --peer-trusted-ca-file=/listener/tls/ca.crt
            - --peer-client-cert-auth
            # A peer connects from its pod's IP, which its certificate does not name. etcd still checks who has signed that.
            - --peer-skip-client-san-verification
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
          readinessProbe:
            httpGet: {path: /readyz, port: 2381}
            periodSeconds: 2
          volumeMounts:
            - {name: data, mountPath: /var/lib/etcd}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata:
  name: etcd
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: etcd}
  minMembers: 3
  lists:
    # etcd stores the peer URLs with its data, so they must never change. An injected volume can lose its outside address, but
    # its Listener's Service always has the same name. Peers in other clusters would need ${member.endpoint.peer}.
    cluster: {item: "${member.pod}=https://${member.name}:2380"}
