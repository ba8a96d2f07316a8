# Clients learn the DataNodes' addresses from the NameNode, so an address need not outlive its pod, and the listener
# volume is an ephemeral one. A DataNode can advertise only the ports that it listens on, so the volume has same-port.
#
# The DataNode of Stackable's patched image needs no same-port. Set dfs.datanode.registered.hostname to ${listener.address}, and
# dfs.datanode.registered.port, .ipc.port and .http.port to ${listener.port.data}, .ipc and .http. Those keys come from Stackable's
# source, and have not been run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hdfs-datanode
spec:
  serviceName: hdfs-datanode
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: hdfs
      app.kubernetes.io/instance: hdfs
      app.kubernetes.io/component: datanode
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hdfs
        app.kubernetes.io/instance: hdfs
        app.kubernetes.io/component: datanode
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: datanode
          image: apache/hadoop:3.4.1
          command: [hdfs, datanode]
          ports: # With a NodePort class, same-port makes the server listen on the node ports instead of these.
            - {name: data, containerPort: 9866}
            - {name: ipc, containerPort: 9867}
            - {name: http, containerPort: 9864}
          readinessProbe:
            exec: # A tcpSocket probe would need the port's number in advance, so this reads it from the volume.
              command: [bash, -c, ". /listener/listener.env && </dev/tcp/127.0.0.1/$LISTENER_BIND_PORT_DATA"]
            periodSeconds: 3
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /opt/hadoop/etc/hadoop/core-site.xml, subPath: core-site.xml}
            - {name: config, mountPath: /opt/hadoop/etc/hadoop/hdfs-site.xml, subPath: datanode.xml}
      volumes:
        - name: listener
          ephemeral:
            volumeClaimTemplate:
              metadata:
                annotations:
                  listeners.stackable.tech/listener-class: external-unstable
                  listeners.stackable.tech/same-port: "true"
                labels:
                  app.kubernetes.io/name: hdfs
                  app.kubernetes.io/instance: hdfs
                  app.kubernetes.io/component: datanode
              spec:
                storageClassName: listeners.stackable.tech
                accessModes: [ReadWriteMany]
                resources: {requests: {storage: "1"}}
        - name: config
          configMap: {name: hdfs}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
