# Three Kafka brokers for clients outside the cluster. See docs/recipes.md#kafka. They have no encryption and no authentication.
#
# This file has not been run. It follows from the guide to the image apache/kafka, and from the example of a combined cluster
# in Kafka's repository. Set CLUSTER_ID before you apply it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
spec:
  serviceName: kafka
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app.kubernetes.io/name: kafka}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kafka}
      annotations:
        listener.listeners.stackable.tech/launcher: "true"
        listener.listeners.stackable.tech/ports: external
        listener.listeners.stackable.tech/on-address-change: Restart
    spec:
      securityContext: {fsGroup: 1000}
      containers:
        - name: kafka
          image: apache/kafka:4.0.0
          command: [/listener/run, /etc/kafka/docker/run] # The launcher, and then the image's own command.
          ports: # For clients, for the other brokers, and for the quorum. Kafka calls each of these a listener too.
            - {name: external, containerPort: 9092}
            - {name: internal, containerPort: 19092}
            - {name: controller, containerPort: 9093}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: KAFKA_NODE_ID, valueFrom: {fieldRef: {fieldPath: "metadata.labels['apps.kubernetes.io/pod-index']"}}}
            # This is the one line that needs listener-csi.
            - {name: KAFKA_ADVERTISED_LISTENERS, value: "EXTERNAL://${listener.endpoint.external},INTERNAL://$(POD).kafka:19092"}
            - {name: KAFKA_LISTENERS, value: "EXTERNAL://:9092,INTERNAL://:19092,CONTROLLER://:9093"}
            - {name: KAFKA_LISTENER_SECURITY_PROTOCOL_MAP, value: "EXTERNAL:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"}
            - {name: KAFKA_INTER_BROKER_LISTENER_NAME, value: INTERNAL}
            - {name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER}
            - {name: KAFKA_PROCESS_ROLES, value: "broker,controller"}
            - {name: KAFKA_CONTROLLER_QUORUM_VOTERS, value: "0@kafka-0.kafka:9093,1@kafka-1.kafka:9093,2@kafka-2.kafka:9093"}
            - {name: KAFKA_LOG_DIRS, value: /var/lib/kafka/data/logs}
            - {name: CLUSTER_ID, value: <the output of kafka-storage.sh random-uuid>}
          volumeMounts:
            - {name: listener, mountPath: /listener, readOnly: true}
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata:
        name: listener
        annotations: {listeners.stackable.tech/listener-class: external-stable}
      spec:
        storageClassName: listeners.stackable.tech
        accessModes: [ReadWriteMany]
        resources: {requests: {storage: "1"}}
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
# The brokers reach each other through this Service, inside the cluster.
apiVersion: v1
kind: Service
metadata:
  name: kafka
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: kafka}
  ports:
    - {name: internal, port: 19092}
    - {name: controller, port: 9093}
---
# The ConfigMap "kafka" gives clients their first brokers.
apiVersion: listeners.stackable.tech/v1alpha1
kind: ListenerGroup
metadata:
  name: kafka
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kafka}
  configMap:
    name: kafka
    data:
      client.properties: bootstrap.servers=${listener.endpoints.external}
