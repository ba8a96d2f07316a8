apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: hbase-regionserver
spec:
  serviceName: hbase-regionserver
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: hbase
      app.kubernetes.io/instance: hbase
      app.kubernetes.io/component: regionserver
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hbase
        app.kubernetes.io/instance: hbase
        app.kubernetes.io/component: regionserver
    spec:
      initContainers:
        # The server makes its outgoing connections from the IP of the name that it advertises. So this container
        # writes a hosts file in which that name resolves to the pod's own IP.
        - name: hosts
          image: hbase
          command: [bash, -ec]
          args:
            - |
              . /listener/listener.env
              { cat /etc/hosts; echo "$POD_IP $LISTENER_ADDRESS"; } >/hosts/hosts
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: hosts, mountPath: /hosts}
      containers:
        - name: hbase
          image: hbase
          command: [hbase, regionserver, start]
          env:
            - {name: HBASE_CLASSPATH_PREFIX, value: /etc/hbase}
            # HDFS belongs to the user hadoop, and would not let this image's own user write there. If others share
            # your HDFS, give /hbase to HBase's own user instead, and remove this variable.
            - {name: HADOOP_USER_NAME, value: hadoop}
          ports: # With a NodePort class, same-port makes the server listen on the node ports instead of these.
            - {name: regionserver, containerPort: 16020}
            - {name: ui-http, containerPort: 16030}
          readinessProbe:
            exec: # A tcpSocket probe would need the port's number in advance, so this reads it from the volume.
              command: [bash, -c, ". /listener/listener.env && </dev/tcp/127.0.0.1/$LISTENER_BIND_PORT_REGIONSERVER"]
            periodSeconds: 3
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: config, mountPath: /etc/hbase}
            - {name: hosts, mountPath: /etc/hosts, subPath: hosts}
      volumes:
        - name: config
          configMap:
            name: hbase
            items:
              - {key: regionserver.xml, path: hbase-site.xml}
              - {key: common.xml, path: common.xml}
        - name: hosts
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: listener
        annotations:
          listeners.stackable.tech/listener-class: cluster-internal
          listeners.stackable.tech/same-port: "true"
      spec:
        storageClassName: listeners.stackable.tech
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: "1"}}
