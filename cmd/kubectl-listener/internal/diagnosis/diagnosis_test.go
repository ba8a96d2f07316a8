package diagnosis

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// healthy returns the facts of a running pod with one pinned claim by class.
func healthy() *facts {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "data", Name: "web", UID: "p1"},
		Spec:       corev1.PodSpec{NodeName: "n1", Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 80}}}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning},
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "data", Name: "web", UID: "c1", Annotations: map[string]string{v1alpha1.OptionListenerClass: "pinned"}},
		Spec:       corev1.PersistentVolumeClaimSpec{StorageClassName: new(v1alpha1.StorageClassName), VolumeName: "pvc-c1"},
		Status:     corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
	}
	pv := volume.PersistentVolume(claim, volume.Options{}, corev1.PersistentVolumeReclaimDelete)
	pv.Spec.NodeAffinity = volume.Pin("n1")
	l := kubetest.ReadyListener("web", "web", "web", map[string]int32{"http": 30080}, "192.0.2.4")
	l.UID, l.OwnerReferences = "l1", []metav1.OwnerReference{{Kind: explain.KindPV, Name: "pvc-c1", UID: "v1"}}
	l.Spec.Ports = []v1alpha1.ListenerPort{{Name: "http", Port: 80}}
	class := v1alpha1.ListenerClass{
		ObjectMeta: metav1.ObjectMeta{Name: "pinned"},
		Spec:       v1alpha1.ListenerClassSpec{ServiceType: v1alpha1.ServiceTypeNodePort, PinnedNodePorts: true},
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1"},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	v := &volumeFacts{claimName: "web", pvName: "pvc-c1", listenerName: "web", className: "pinned", way: exposure.WayNamed(exposure.KindNodePort)}
	v.Name, v.PersistentVolumeClaim = "listener", &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "web"}
	v.claim.Object, v.pv.Object, v.pinnedNode.Object, v.listener.Object, v.class.Object = claim, pv, node, &l, &class
	v.storageClass.Object = &storagev1.StorageClass{Provisioner: v1alpha1.DriverName}
	v.service.Object = &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web", OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: explain.KindListener, Name: "web", UID: "l1", Controller: new(true)}}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort},
	}

	f := &facts{Components: Components{Now: now}, pod: pod, volumes: []*volumeFacts{v}, nodeName: "n1"}
	f.classes.Object = &v1alpha1.ListenerClassList{Items: []v1alpha1.ListenerClass{class}}
	f.podListeners.Object = &v1alpha1.PodListeners{Spec: v1alpha1.PodListenersSpec{Listeners: map[string]v1alpha1.PodListener{
		"listener": {IngressAddresses: l.Status.IngressAddresses},
	}}}
	system := metav1.ObjectMeta{Namespace: systemNamespace}
	f.Deployment.Object = &appsv1.Deployment{ObjectMeta: system, Status: appsv1.DeploymentStatus{ReadyReplicas: 2}}
	f.lease.Object = &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("leader_1234"), LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: now},
	}}
	f.node.Object, f.CSIDriver.Object, f.DaemonSet.Object = node, &storagev1.CSIDriver{}, &appsv1.DaemonSet{ObjectMeta: system}
	f.csiNode.Object = &storagev1.CSINode{Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: v1alpha1.DriverName}}}}
	f.Plugins.Object = &corev1.PodList{Items: []corev1.Pod{{
		ObjectMeta: metav1.ObjectMeta{Name: "plugin"},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}}}
	return f
}

type change func(*facts, *volumeFacts)

func unstarted(f *facts, _ *volumeFacts) {
	f.pod.Status.Phase, f.podListeners.Object.Spec.Listeners = corev1.PodPending, nil
}

func unscheduled(f *facts, v *volumeFacts) {
	unstarted(f, v)
	f.pod.Spec.NodeName = ""
	f.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Message: "0/2 nodes are available: 2 Insufficient cpu"}}
}

func unprovisioned(f *facts, v *volumeFacts) {
	unscheduled(f, v)
	v.claim.Object.Spec.VolumeName, v.claim.Object.Status.Phase = "", corev1.ClaimPending
	v.pv.Object, v.pinnedNode.Object, v.listener.Object, v.service.Object, f.nodeName = nil, nil, nil, nil, ""
}

func nodeChosen(_ *facts, v *volumeFacts) {
	v.claim.Object.Annotations["volume.kubernetes.io/selected-node"] = "n1"
}

func noController(f *facts, _ *volumeFacts) { f.Deployment.Object.Spec.Replicas = new(int32(0)) }

func noClass(_ *facts, v *volumeFacts) { v.className, v.class.Object = "pined", nil }

func pendingBalancer(f *facts, v *volumeFacts) {
	unstarted(f, v)
	v.service.Object.Spec.Type = corev1.ServiceTypeLoadBalancer
	listenerReports(explain.Waiting(v1alpha1.ReasonWaitingForLoadBalancer, explain.Service("web"), "no address yet").WithFix("look"))(f, v)
}

// viewer hides all that lies outside the pod's namespace.
func viewer(f *facts, v *volumeFacts) {
	v.pv, v.class = kube.Read[corev1.PersistentVolume]{Err: kubetest.ErrForbidden}, kube.Read[v1alpha1.ListenerClass]{Err: kubetest.ErrForbidden}
	v.storageClass, v.pinnedNode = kube.Read[storagev1.StorageClass]{Err: kubetest.ErrForbidden}, kube.Read[corev1.Node]{}
	*f = facts{Components: Components{Now: f.Now}, pod: f.pod, events: f.events, podListeners: f.podListeners, volumes: f.volumes, nodeName: f.pod.Spec.NodeName}
	for _, err := range []*error{&f.classes.Err, &f.Deployment.Err, &f.lease.Err, &f.node.Err, &f.CSIDriver.Err, &f.csiNode.Err, &f.DaemonSet.Err} {
		*err = kubetest.ErrForbidden
	}
}

func diagnosed(changes ...change) Diagnosis {
	f := healthy()
	v := f.volumes[0]
	for _, apply := range changes {
		apply(f, v)
	}
	return diagnose(f)
}

func printed(changes ...change) string { return diagnosed(changes...).Table() }

func TestCause(t *testing.T) {
	type changes = []change
	var (
		noSuchClass = explain.Broken(v1alpha1.ReasonClassNotFound, explain.Class("pined"), "no such class; the cluster has pinned")
		portTaken   = explain.Broken(v1alpha1.ReasonNodePortUnavailable, explain.Service("web"), "node port 31000 is taken").WithFix("free it")
		nameTaken   = explain.Broken(v1alpha1.ReasonNameConflict, explain.Service("web"), "it exists")
		noRouter    = explain.Waiting(v1alpha1.ReasonWaitingForRoute, explain.Object{Kind: "Route", Name: "web"}, "no router").WithFix("check")
		nodeGone    = explain.Broken(v1alpha1.ReasonPinnedNodeGone, explain.PV("pvc-c1"), "gone").WithFix("bring it back")
	)
	for name, c := range map[string]struct {
		changes changes
		want    string // state, kind and reason
		words   string // in "message | fix"
	}{
		"mistyped class": {changes{unprovisioned, noClass}, "Broken ListenerClass ClassNotFound", `the cluster has pinned | create the class, or run ` + "`kubectl annotate pvc -n data web"},
		"mistyped class comes before a stopped controller": {changes{unprovisioned, noClass, noController}, "Broken ListenerClass ClassNotFound", ""},
		"mistyped class, to a viewer": {
			changes{unprovisioned, noClass, podReports(noSuchClass.OfVolume("listener")), viewer},
			"Broken ListenerClass ClassNotFound", "the controller last reported: no such class; the cluster has pinned | create",
		},
		"another volume's trouble": {
			changes{podReports(noSuchClass.OfVolume("other")), viewer}, "", "",
		},
		"missing Listener": {changes{unprovisioned, func(_ *facts, v *volumeFacts) { v.byName = true }}, "Broken Listener ListenerNotFound", "create it"},
		"missing claim": {
			changes{unprovisioned, func(_ *facts, v *volumeFacts) { v.claim.Object = nil }}, "Broken PersistentVolumeClaim ClaimNotFound", "claimName",
		},
		"wrong StorageClass": {
			changes{unprovisioned, func(_ *facts, v *volumeFacts) {
				v.claim.Object.Spec.StorageClassName, v.storageClass.Object.Provisioner = new("standard"), "disk"
			}}, "Broken PersistentVolumeClaim InvalidVolume", "storageClassName",
		},
		"our StorageClass with another provisioner, which the controller serves all the same": {
			changes{unprovisioned, func(_ *facts, v *volumeFacts) { v.storageClass.Object.Provisioner = "disk" }}, "Waiting Pod NotScheduled", "",
		},
		"missing StorageClass": {
			changes{unprovisioned, func(_ *facts, v *volumeFacts) { v.storageClass.Object = nil }}, "Broken PersistentVolumeClaim StorageClassNotFound", "",
		},
		"unknown port, with no controller to say so": {
			changes{unprovisioned, noController, func(_ *facts, v *volumeFacts) { v.claim.Object.Annotations[v1alpha1.OptionPorts] = "rpc" }},
			"Broken PersistentVolumeClaim InvalidVolume", `"rpc", and the pod has http`,
		},
		"refused PersistentVolume": {
			changes{unprovisioned, nodeChosen, func(_ *facts, v *volumeFacts) {
				v.claimEvents = []corev1.Event{{Reason: v1alpha1.ReasonWriteRefused, Message: "denied by policy"}}
			}}, "Broken PersistentVolume WriteRefused", "denied by policy",
		},
		"no room on any node": {changes{unprovisioned}, "Waiting Pod NotScheduled", "Insufficient cpu"},
		"inline volume, whose Listener's first status waits for a node": {
			changes{unscheduled, func(f *facts, v *volumeFacts) {
				v.CSI, v.PersistentVolumeClaim = &corev1.CSIVolumeSource{Driver: v1alpha1.DriverName, VolumeAttributes: v.claim.Object.Annotations}, nil
				v.claimName, v.pvName, v.claim.Object, v.pv.Object = "", "", nil, nil
				v.listener.Object.OwnerReferences, v.listener.Object.Status = []metav1.OwnerReference{ownership.PodReference(f.pod)}, v1alpha1.ListenerStatus{}
			}}, "Waiting Pod NotScheduled", "Insufficient cpu",
		},
		"pending load balancer": {changes{pendingBalancer}, "Waiting Service WaitingForLoadBalancer", "advertisedHost"},
		"load balancer that the class does not wait for": {
			changes{func(_ *facts, v *volumeFacts) {
				v.service.Object.Spec.Type, v.class.Object.Spec.AdvertisedHost = corev1.ServiceTypeLoadBalancer, "db.example.com"
			}}, "", "",
		},
		"foreign Service":  {changes{unstarted, func(_ *facts, v *volumeFacts) { v.service.Object.OwnerReferences = nil }}, "Broken Service NameConflict", "delete it"},
		"foreign Listener": {changes{unstarted, func(_ *facts, v *volumeFacts) { v.listener.Object.OwnerReferences = nil }}, "Broken Listener NameConflict", "join it"},
		"predecessor's Listener": {
			changes{unstarted, func(_ *facts, v *volumeFacts) { v.listener.Object.OwnerReferences[0].Name = "pvc-c0" }}, "Waiting Listener NotReconciled", "",
		},
		"node port taken": {
			changes{unstarted, listenerReports(portTaken), func(_ *facts, v *volumeFacts) { v.service.Object = nil }},
			"Broken Service NodePortUnavailable", "node port 31000 is taken | free it",
		},
		"a status that has only a reason and a message": {
			changes{unstarted, func(_ *facts, v *volumeFacts) {
				v.listener.Object.Status.Conditions, v.service.Object = kubetest.NotReady(portTaken.Reason, portTaken.Message()), nil
			}}, "Broken Listener NodePortUnavailable", "node port 31000 is taken; free it",
		},
		"route not admitted": {
			changes{unstarted, listenerReports(noRouter), func(_ *facts, v *volumeFacts) {
				v.way, v.route.Object = exposure.WayNamed(exposure.KindRoute), meta.AsPartialObjectMetadata(v.service.Object)
			}}, "Waiting Route WaitingForRoute", "no router | check",
		},
		"route API missing": {
			changes{unstarted, func(_ *facts, v *volumeFacts) {
				v.way, v.route.Err = exposure.WayNamed(exposure.KindTLSRoute), &meta.NoKindMatchError{}
			}}, "Broken TLSRoute APINotInstalled", "",
		},
		"pinned node gone": {changes{unscheduled, func(_ *facts, v *volumeFacts) { v.pinnedNode.Object = nil }}, "Broken PersistentVolume PinnedNodeGone", "set releasePinAfter"},
		"pinned node gone, to a viewer": {
			changes{unscheduled, podReports(nodeGone.OfVolume("listener")), viewer}, "Broken PersistentVolume PinnedNodeGone", "gone | bring it back",
		},
		"pinned node cordoned": {
			changes{unscheduled, func(_ *facts, v *volumeFacts) { v.pinnedNode.Object.Spec.Unschedulable = true }}, "Broken PersistentVolume PinnedNodeUnavailable", "kubectl uncordon n1",
		},
		"address changed": {
			changes{func(f *facts, _ *volumeFacts) {
				entry, _ := f.entry("listener")
				entry.StartedWith = []v1alpha1.IngressAddress{{Address: "192.0.2.9"}}
				f.podListeners.Object.Spec.Listeners["listener"] = entry
			}}, "Broken PodListeners AddressChanged", "started with 192.0.2.9",
		},

		"no controller":              {changes{unprovisioned, nodeChosen, noController}, "Broken Controller ControllerNotRunning", "kubectl scale"},
		"no controller, to a viewer": {changes{unprovisioned, nodeChosen, viewer}, "Waiting Listener NotReconciled", "Deployment listener-controller"},
		"killed controller with a fresh Lease": {
			changes{func(f *facts, _ *volumeFacts) { f.Deployment.Object.Status.ReadyReplicas = 0 }}, "Broken Controller ControllerNotRunning", "no ready pod",
		},
		"expired Lease":              {changes{func(f *facts, _ *volumeFacts) { f.Now = f.Now.Add(time.Minute) }}, "Broken Controller NoLeader", ""},
		"leader election turned off": {changes{func(f *facts, _ *volumeFacts) { f.lease.Object = nil }}, "", ""},
		"stale condition of a stopped controller": {
			changes{unstarted, listenerReports(portTaken), noController}, "Broken Controller ControllerNotRunning", "",
		},
		"stale condition that the objects refute, to a viewer": {
			changes{unstarted, listenerReports(nameTaken), func(_ *facts, v *volumeFacts) { v.service.Object = nil }, viewer},
			"Waiting Service NotReconciled", "Deployment listener-controller",
		},

		"no plugin pod, and a CSINode entry left behind": {
			changes{unstarted, func(f *facts, _ *volumeFacts) { f.Plugins.Object.Items = nil }}, "Broken Driver DriverNotRunning", "no pod on node n1",
		},
		"crashing plugin": {
			changes{unstarted, func(f *facts, _ *volumeFacts) {
				f.Plugins.Object.Items[0].Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
					State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
					LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "starting\nwrong directory\n"}},
				}}}
			}}, "Broken Driver DriverNotRunning", "(CrashLoopBackOff: wrong directory)",
		},
		"plugin that runs and is not ready": {
			changes{func(f *facts, _ *volumeFacts) {
				f.Plugins.Object.Items[0].Status = corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
					State:                corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
					LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: "long ago"}},
				}}}
			}}, "Broken Driver DriverNotReady", "kubectl logs -n listener-system plugin",
		},
		"unregistered plugin": {changes{unstarted, func(f *facts, _ *volumeFacts) { f.csiNode.Object.Spec.Drivers = nil }}, "Broken Driver DriverNotRegistered", "kubeletDir"},
		"no driver, to a viewer": {
			changes{unstarted, func(f *facts, _ *volumeFacts) {
				f.events = []corev1.Event{{Reason: "FailedMount", Message: "driver name listeners.stackable.tech not found in the list of registered CSI drivers"}}
			}, viewer}, "Broken Driver DriverNotRegistered", "",
		},
		"host network pod with an IP and no volumes": {
			changes{func(f *facts, _ *volumeFacts) {
				f.pod.Spec.HostNetwork, f.pod.Status = true, corev1.PodStatus{Phase: corev1.PodPending, PodIP: "192.0.2.4"}
			}}, "Waiting Pod NotMounted", "",
		},
		"terminating with no plugin to remove its files": {
			changes{noController, func(f *facts, _ *volumeFacts) { f.pod.DeletionTimestamp, f.Plugins.Object.Items = &metav1.Time{}, nil }},
			"Broken Driver DriverNotRunning", "",
		},
		"outdated, with no plugin to restart it on": {
			changes{func(f *facts, _ *volumeFacts) {
				f.Plugins.Object.Items = nil
				entry := f.podListeners.Object.Spec.Listeners["listener"]
				entry.StartedWith = []v1alpha1.IngressAddress{{Address: "192.0.2.99"}}
				f.podListeners.Object.Spec.Listeners["listener"] = entry
			}}, "Broken Driver DriverNotRunning", "",
		},
		"healthy":              {nil, "", ""},
		"healthy, to a viewer": {changes{viewer}, "", ""},
		"finished":             {changes{noController, func(f *facts, _ *volumeFacts) { f.pod.Status.Phase = corev1.PodSucceeded }}, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			cause := diagnosed(c.changes...).Cause
			if c.want == "" {
				assert.Nil(t, cause)
				return
			}
			require.NotNil(t, cause)
			assert.Equal(t, c.want, string(cause.State)+" "+cause.Kind+" "+cause.Reason)
			assert.Contains(t, cause.Message+" | "+cause.Fix, c.words)
			assert.NotEmpty(t, cause.Fix)
		})
	}
}

func TestClassIsNotBlamedForSomebodyElsesListener(t *testing.T) {
	needsOrdinal := func(_ *facts, v *volumeFacts) { v.class.Object.Spec.AdvertisedHost = "db-{ordinal}.example.com" }
	foreign := func(_ *facts, v *volumeFacts) { v.listener.Object.OwnerReferences = nil }
	assert.Regexp(t, `Broken +listenerclass/pinned`, printed(unstarted, needsOrdinal))
	assert.Regexp(t, `OK +listenerclass/pinned`, printed(unstarted, needsOrdinal, foreign))
}

func TestDiagnosisTable(t *testing.T) {
	assert.Equal(t, `   STATE    LINK                    DETAIL
   Waiting  pod/web                 NotMounted
   OK       volume listener         from a claim, by class
   OK         pvc/web               Bound
   OK         pv/pvc-c1             pinned to node n1
   OK         listener/web          192.0.2.4 (http=30080)
   OK         listenerclass/pinned  NodePort
>  Broken     service/web           NameConflict
   Waiting    podlisteners/pod-p1   the controller has given no address yet
   OK       controller              led by leader
   OK       driver on n1            plugin is running and registered

Cause: Service "web" exists and does not belong to this Listener, so it is left alone
Fix:   delete it, or give the Listener (or its volume) another name
`, printed(unstarted, func(_ *facts, v *volumeFacts) { v.service.Object.OwnerReferences = nil }))

	assert.Regexp(t, `\n\nNo link is broken.\n$`, printed())
	assert.Regexp(t, `Unknown +driver on n1 +you may not read it\n\nNo link that could be read is broken.\n$`, printed(viewer))
	assert.Contains(t, printed(pendingBalancer, viewer), "An unknown link may be the real cause")
}

// Scripts depend on every name here.
func TestDiagnosisJSON(t *testing.T) {
	const cause = `{"kind": "PersistentVolumeClaim", "name": "web", "volume": "listener", "state": "Broken", "reason": "ClaimNotFound",
		"message": "claim \"web\" does not exist", "fix": "create it, or correct claimName in the pod's volume"}`
	var out strings.Builder
	require.NoError(t, output.Encode(&out, diagnosed(func(_ *facts, v *volumeFacts) { v.claim.Object = nil }), output.FormatJSON))
	assert.JSONEq(t, `{"namespace": "data", "pod": "web", "started": true, "cause": `+cause+`, "links": [
		{"kind": "Pod", "name": "web", "state": "OK", "message": "Running on node n1"},
		{"kind": "Volume", "name": "listener", "volume": "listener", "state": "OK", "message": "from a claim, by class"},
		`+cause+`,
		{"kind": "Controller", "name": "listener-controller", "state": "OK", "message": "led by leader"},
		{"kind": "Driver", "name": "n1", "state": "OK", "message": "plugin is running and registered"}]}`,
		out.String())
}

func TestShortLeaseCountsWhileASlowAPIServerDelaysItsRenewal(t *testing.T) {
	renewed := time.Now()
	lease := &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		HolderIdentity: new("leader_1234"), LeaseDurationSeconds: new(int32(7)), RenewTime: &metav1.MicroTime{Time: renewed},
	}}
	assert.Equal(t, "leader", leader(lease, renewed.Add(11*time.Second)))
	assert.Empty(t, leader(lease, renewed.Add(16*time.Second)))
}
