# Generated from deploy/helm/listener-csi by "make generate". Do not edit.
---
# Gives a pod with the annotation listeners.stackable.tech/inject a listener volume. The pod gets all that it asks for or
# nothing, because a volume that no container mounts exposes the ports of all. If it gets nothing, the controller says why.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: listener-csi-inject
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: inject
    app.kubernetes.io/version: "0.3.0"
spec:
  # Every new pod of the cluster passes here, and no failure of ours may keep it out.
  failurePolicy: Ignore
  # Policies run before webhooks. A second run would see the containers that those have added.
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  matchConditions:
    - name: is-annotated
      expression: object.metadata.?annotations.orValue({}).exists(key, key.lowerAscii() == 'listeners.stackable.tech/inject')
    - name: lacks-the-volume
      expression: "!object.spec.?volumes.orValue([]).exists(v, v.name == 'listener')"
  variables:
    # The words of three annotations. As with options, letter case does not matter, and of two spellings of a key, the last
    # that has a value counts.
    - name: words
      expression: >-
        {
          'class': 'listeners.stackable.tech/inject',
          'containers': 'listeners.stackable.tech/inject-containers',
          'launcher': 'listener.listeners.stackable.tech/launcher'
        }
        .transformMap(name, key, object.metadata.annotations.filter(k, k.lowerAscii() == key && object.metadata.annotations[k].matches(r'[^\s,;]')))
        .transformMap(name, keys, keys == [] ? [] : object.metadata.annotations[keys.max()].lowerAscii().findAll(r'[^\s,;]+'))
    # A template may already hold a mesh's proxy, as after "linkerd inject --manual", and its ports are not the server's.
    - name: names
      expression: >-
        variables.words.containers != [] ? variables.words.containers : [
          object.spec.containers.filter(c, !c.name.matches(
            '^(istio-proxy|linkerd-proxy|kuma-sidecar|consul-dataplane|envoy-sidecar|nginx-mesh-sidecar|daprd)(-|$)'
          ))[?0].orValue(object.spec.containers[0]).name
        ]
    - name: chosen
      expression: >-
        (
          object.spec.containers.transformList(i, c, {'path': dyn('/spec/containers/' + string(i)), 'container': dyn(c)}) +
          object.spec.?initContainers.orValue([]).transformList(i, c, {'path': dyn('/spec/initContainers/' + string(i)), 'container': dyn(c)})
        ).filter(c, c.container.name in variables.names)
    - name: possible
      expression: >-
        !(variables.words.class.join(' ') in ['', 'false', 'disabled']) &&
        variables.names.all(name, variables.chosen.exists(c, c.container.name == name)) &&
        !variables.chosen.exists(c, c.container.?volumeMounts.orValue([]).exists(m, m.mountPath.matches('^/*listener(/|$)')))
    - name: launched
      expression: >-
        variables.words.launcher.join(' ') in ['true', 'yes', 'on', '1'] ?
        variables.chosen.filter(c, has(c.container.command) && c.container.command[0] != '/listener/run') : []
  mutations:
    # The mount is read-only and the volume's source is not, since that would keep SELinux from relabelling the files.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.possible ? [] :
          (has(object.spec.volumes) ? [] : [JSONPatch{op: 'add', path: '/spec/volumes', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/volumes/-', value: {'name': dyn('listener'), 'csi': dyn({
            'driver': dyn('listeners.stackable.tech'),
            'volumeAttributes': dyn({'listeners.stackable.tech/listener-class': variables.words.class.join(' ')})
          })}}] +
          variables.chosen.map(c, !has(c.container.volumeMounts), JSONPatch{op: 'add', path: c.path + '/volumeMounts', value: []}) +
          variables.chosen.map(c, JSONPatch{op: 'add', path: c.path + '/volumeMounts/-', value: {
            'name': dyn('listener'), 'mountPath': dyn('/listener'), 'readOnly': dyn(true)
          }}) +
          variables.launched.map(c, JSONPatch{op: 'add', path: c.path + '/command/0', value: '/listener/run'})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: listener-csi-inject
  labels:
    app.kubernetes.io/name: listener-csi
    app.kubernetes.io/component: inject
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: listener-csi-inject
