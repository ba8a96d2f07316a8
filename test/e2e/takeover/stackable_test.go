//go:build cluster

package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// This file builds the state that a running Stackable installation leaves. Its names are spelled out, not taken
// from v1alpha1, so that the test notices if one of those changes.

const stackableCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.listeners.stackable.tech}
spec:
  group: listeners.stackable.tech
  names: {plural: %[1]s, kind: %[2]s}
  scope: %[3]s
  conversion: %[5]s
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {%[4]s},
       schema: {openAPIV3Schema: %[6]s}}
`

const (
	anyFields = "{type: object, x-kubernetes-preserve-unknown-fields: true}"
	// classFields drops the fields that only listener-csi has, as Stackable's CRD does.
	classFields = `{type: object, properties: {spec: {type: object, properties: {
         serviceType: {type: string}, serviceExternalTrafficPolicy: {type: string}, preferredAddressType: {type: string},
         pinnedNodePorts: {type: boolean}, serviceAnnotations: ` + anyFields + `, serviceOverrides: ` + anyFields + `}}}}`
)

// release is a release of Stackable's operator, installed so that its preset is stable-nodes.
type release struct {
	chart      string
	helmFlags  []string
	conversion string // of its CRDs
	// classes are the preset classes that the operator makes, where its chart does not.
	classes string
	// trafficPolicy is that of the class external-stable, and so of its Services.
	trafficPolicy string
	// pinsWithoutAsking is true for a release from before pinnedNodePorts.
	pinsWithoutAsking bool
}

var (
	release257 = release{chart: "testdata/stackable-25.7", conversion: "{strategy: None}", trafficPolicy: "Local", pinsWithoutAsking: true}
	release267 = release{
		chart: "testdata/stackable-26.7", helmFlags: []string{"--set=preset=stable-nodes"},
		conversion: `{strategy: Webhook, webhook: {conversionReviewVersions: [v1],
    clientConfig: {service: {namespace: stackable-operators, name: listener-operator}}}}`,
		classes: `---
{apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerClass, metadata: {name: external-stable},
 spec: {serviceType: NodePort, pinnedNodePorts: true}}`,
	}
)

// install returns the function that stops the release's node plugin, which runs on node-1 only.
func (r release) install(s *testcluster.Space) (stop func()) {
	// In no release do the CRDs belong to Helm: they are in the chart's crds/, or the operator applies them.
	s.Apply(fmt.Sprintf(stackableCRD, "listenerclasses", "ListenerClass", "Cluster", "", r.conversion, classFields)+
		fmt.Sprintf(stackableCRD, "listeners", "Listener", "Namespaced", "status: {}", r.conversion, anyFields)+
		fmt.Sprintf(stackableCRD, "podlisteners", "PodListeners", "Namespaced", "", r.conversion, anyFields), "--field-manager=listener-operator")
	require.NoError(s.T, testcluster.AwaitCRDs())
	_, err := testcluster.Run("", "helm", append([]string{"install", "listener-operator", r.chart, "-n", "stackable-operators", "--create-namespace"}, r.helmFlags...)...)
	require.NoError(s.T, err)
	if r.classes != "" {
		s.Apply(r.classes, "--field-manager=listener-operator")
	}

	// A link keeps the sockets' paths short enough.
	lib := filepath.Join(os.Getenv("CLUSTER_DIR"), s.Name[len(s.Name)-5:])
	require.NoError(s.T, os.Symlink("node-1/lib", lib))
	server, plugin := grpc.NewServer(), &stackablePlugin{space: s, lib: lib}
	csi.RegisterNodeServer(server, plugin)
	registration.RegisterRegistrationServer(server, plugin)
	for _, name := range []string{"plugins/listeners.stackable.tech/csi.sock", "plugins_registry/listeners.stackable.tech-reg.sock"} {
		path := filepath.Join(lib, "kubelet", name)
		require.NoError(s.T, errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.RemoveAll(path)))
		socket, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
		require.NoError(s.T, err)
		socket.SetUnlinkOnClose(false) // A killed container leaves its sockets.
		go func() { _ = server.Serve(socket) }()
	}
	s.T.Cleanup(server.Stop)
	return server.Stop
}

type stackablePlugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer

	space *testcluster.Space
	lib   string // the node's /var/lib
}

func (*stackablePlugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.CSIPlugin, Name: "listeners.stackable.tech", SupportedVersions: []string{"1.0.0"},
		Endpoint: "/var/lib/kubelet/plugins/listeners.stackable.tech/csi.sock",
	}, nil
}

func (*stackablePlugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (*stackablePlugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: "node-1", AccessibleTopology: &csi.Topology{Segments: map[string]string{"listeners.stackable.tech/hostname": "node-1"}}}, nil
}

func (*stackablePlugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

// NodePublishVolume writes plain files, once.
func (p *stackablePlugin) NodePublishVolume(_ context.Context, req *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	told, err := testcluster.Find[v1alpha1.PodListeners](p.space, "pod-"+req.GetVolumeContext()["csi.storage.k8s.io/pod.uid"])
	if err != nil {
		return nil, err
	}
	a := told.Spec.Listeners["listener"].IngressAddresses[0]
	target := strings.Replace(req.GetTargetPath(), "/var/lib", p.lib, 1)
	dir := filepath.Join(target, "addresses", a.Address)
	return &csi.NodePublishVolumeResponse{}, errors.Join(
		os.MkdirAll(dir+"/ports", 0o750),
		os.WriteFile(dir+"/address", []byte(a.Address), 0o600),
		os.WriteFile(dir+"/ports/http", fmt.Append(nil, a.Ports["http"]), 0o600),
		os.Symlink("addresses/"+a.Address, target+"/default-address"),
	)
}

// inherited is a pod's listener volume, as Stackable has provided it.
type inherited struct {
	pod, claim, listener string
	class, serviceType   string
	trafficPolicy        string
	byName               bool
	// overridesTeam means that its Listener replaces its class's annotation example.com/team.
	overridesTeam bool
	// hasProxy means that the pod has a container with the port "proxy", which does not mount the volume.
	hasProxy bool
}

const stackableVolume = `---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: pvc-{claimUID}
  labels: {listeners.stackable.tech/listener-namespace: $NAMESPACE, listeners.stackable.tech/listener-name: {listener}}
  annotations: {pv.kubernetes.io/provisioned-by: listeners.stackable.tech}
  finalizers: [external-provisioner.volume.kubernetes.io/finalizer]
spec:
  storageClassName: listeners.stackable.tech
  accessModes: [ReadWriteMany]
  capacity: {storage: "1"}
  persistentVolumeReclaimPolicy: Delete
  claimRef: {namespace: $NAMESPACE, name: {claim}, uid: {claimUID}}
  csi: {driver: listeners.stackable.tech, volumeHandle: pvc-{claimUID}, volumeAttributes: {{option}}}
`

const stackablePin = `  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: listeners.stackable.tech/hostname, operator: In, values: [node-1]}]}]}}`

const stackableListener = `---
apiVersion: listeners.stackable.tech/v1alpha1
kind: Listener
metadata:
  name: {listener}
  labels: {app: {app}}
  ownerReferences: [{owner}]
spec:
  className: {class}
  ports: [{name: http, port: 8080, protocol: TCP}, {proxyPort}]
  publishNotReadyAddresses: true
  extraPodSelectorLabels: {}
  objectOverrides: [{override}]
`

const stackableService = `---
apiVersion: v1
kind: Service
metadata:
  name: {listener}
  labels: {app: {app}, app.kubernetes.io/name: listener, app.kubernetes.io/instance: {listener}, app.kubernetes.io/managed-by: listeners.stackable.tech_listener}
  annotations: {example.com/from-class: "yes", {team}}
  ownerReferences: [{apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener, name: {listener}, uid: {listenerUID}, controller: true}]
spec:
  type: {type}
  externalTrafficPolicy: {trafficPolicy}
  publishNotReadyAddresses: true
  selector: {{mount}: {listener}}
  ports: [{name: http, port: 8080, protocol: TCP}, {proxyPort}]
`

const stackableStatus = `---
{apiVersion: listeners.stackable.tech/v1alpha1, kind: Listener, metadata: {name: {listener}},
 status: {serviceName: {listener}, ingressAddresses: {addresses}, nodePorts: {nodePorts}}}`

const stackablePodListeners = `---
{apiVersion: listeners.stackable.tech/v1alpha1, kind: PodListeners,
 metadata: {name: pod-{podUID}, ownerReferences: [{apiVersion: v1, kind: Pod, name: {pod}, uid: {podUID}}]},
 spec: {listeners: {listener: {scope: {scope}, ingressAddresses: {addresses}}}}}`

// provide writes what Stackable's provisioner, node plugin and controller would, each under its field manager.
func (v inherited) provide(s *testcluster.Space) {
	pod, claim := testcluster.Get[corev1.Pod](s, v.pod), testcluster.Get[corev1.PersistentVolumeClaim](s, v.claim)
	values := []string{
		"{pod}", v.pod, "{podUID}", string(pod.UID), "{app}", pod.Labels["app"], "{claim}", v.claim, "{claimUID}", string(claim.UID),
		"{listener}", v.listener, "{class}", v.class, "{type}", v.serviceType, "{trafficPolicy}", cmp.Or(v.trafficPolicy, "null"),
		"{proxyPort}", "", "{override}", "", "{team}", "",
	}
	set := func(pairs ...string) { values = append(pairs, values...) } // The first of a name wins.
	apply := func(template, manager string, flags ...string) {
		s.Apply(strings.NewReplacer(values...).Replace(template), append(flags, "--field-manager=listeners.stackable.tech/"+manager)...)
	}

	if v.hasProxy {
		set("{proxyPort}", "{name: proxy, port: 9090, protocol: TCP}")
	}
	if v.overridesTeam {
		const team = "example.com/team: data"
		set("{team}", team, "{override}", "{apiVersion: v1, kind: Service, metadata: {name: "+v.listener+", namespace: $NAMESPACE, annotations: {"+team+"}}}")
	}
	if v.byName {
		set("{option}", "listeners.stackable.tech/listener-name: "+v.listener, "{owner}", "")
		apply(stackableVolume, "volume")
		apply(stackableListener, "by-its-user")
	} else {
		set("{option}", "listeners.stackable.tech/listener-class: "+v.class)
		apply(stackableVolume+stackablePin, "volume")
		pv := testcluster.Get[corev1.PersistentVolume](s, "pvc-"+string(claim.UID))
		set("{owner}", fmt.Sprintf("{apiVersion: v1, kind: PersistentVolume, name: %s, uid: %s}", pv.Name, pv.UID))
		apply(stackableListener, "volume")
	}
	uid := string(testcluster.Get[v1alpha1.Listener](s, v.listener).UID)
	mount := "listener.stackable.tech/mnt." + strings.ReplaceAll(uid, "-", "")
	set("{listenerUID}", uid, "{mount}", mount)
	apply(stackableService, "listeners.stackable.tech_listener")
	s.Kubectl("label", "pod", v.pod, mount+"="+v.listener)

	const addresses = "[{address: %s, addressType: IP, ports: {%s}}]"
	if v.serviceType == "NodePort" {
		var ports string
		for _, port := range testcluster.Get[corev1.Service](s, v.listener).Spec.Ports {
			ports += fmt.Sprintf("%s: %d, ", port.Name, port.NodePort)
		}
		set("{addresses}", fmt.Sprintf(addresses, "198.18.0.11", ports), "{nodePorts}", "{"+ports+"}", "{scope}", "Node")
	} else {
		service := testcluster.Await(s, v.listener, func(c *assert.CollectT, o *corev1.Service) { assert.NotEmpty(c, o.Status.LoadBalancer.Ingress) })
		set("{addresses}", fmt.Sprintf(addresses, service.Status.LoadBalancer.Ingress[0].IP, "http: 8080"), "{nodePorts}", "null", "{scope}", "Cluster")
	}
	apply(stackableStatus, "listener", "--subresource=status")
	apply(stackablePodListeners, "volume")
}
