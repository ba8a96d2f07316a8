# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: listener-controller
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: listener-controller
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, persistentvolumeclaims], verbs: [list, watch]}
  # The CSIDriver is the second owner of each volume's Listener.
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers], verbs: [list, watch]}
  # The label that a Listener's Service selects.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  # on-address-change: Restart, and a renewed certificate.
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [persistentvolumes, services], verbs: [list, watch, create, patch, delete]}
  # They lead each port of a shared load balancer to one Listener's pods.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch, create, patch, delete]}
  # OpenShift asks for this of whoever puts a pod's IP into an EndpointSlice.
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices/restricted], verbs: [create]}
  # The ConfigMaps of ListenerGroups, of shared load balancers and of CAs, and the count of a workload's restarts.
  # RBAC cannot limit these rights to a label, as the controller's watch does.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create, patch, delete]}
  # To explain the members of a ListenerGroup that would wait for each other for ever.
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  # The classes of the preset, and those of the Helm value listenerClasses.
  - {apiGroups: [listeners.stackable.tech], resources: [listenerclasses], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [listeners.stackable.tech], resources: [listeners], verbs: [list, watch, create, patch, delete]}
  # Finalizers: a Service blocks the deletion of its Listener, which OwnerReferencesPermissionEnforcement checks.
  - {apiGroups: [listeners.stackable.tech], resources: [listeners/status, listeners/finalizers], verbs: [update]}
  - {apiGroups: [listeners.stackable.tech], resources: [listenergroups], verbs: [list, watch]}
  - {apiGroups: [listeners.stackable.tech], resources: [listenergroups/status], verbs: [update]}
  - {apiGroups: [listeners.stackable.tech], resources: [podlisteners], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch, create, patch, delete]}
  # OpenShift asks for these of whoever sets or changes a Route's host.
  - {apiGroups: [route.openshift.io], resources: [routes/custom-host], verbs: [create, update]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [tlsroutes, httproutes], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gateways], verbs: [list, watch]}
  # The node plugins' requests. The answer goes into a PodListeners, so the controller neither approves nor signs one.
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [list, watch, delete]}
  - {apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [list, watch, create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: listener-controller
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: listener-controller}
subjects:
  - {kind: ServiceAccount, name: listener-controller, namespace: listener-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: listener-controller
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [listener-controller], verbs: [get, update]}
  # The CAs of the namespaces. It deletes none, but OwnerReferencesPermissionEnforcement asks for that to give a restored one its owner.
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: listener-controller
  namespace: listener-system
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "0.3.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: listener-controller}
subjects:
  - {kind: ServiceAccount, name: listener-controller, namespace: listener-system}
