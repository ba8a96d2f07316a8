//go:build integration

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func TestRestoreFromBackupInAnyOrder(t *testing.T) {
	s := alone(t)
	node := addNode(s, "a", "192.0.2.1")
	const nodePort = "listener-class=external-unstable"
	s.Listener("shared", "className: external-unstable, "+httpPort)
	s.Create(testcluster.Claim("data", nodePort))
	for name, source := range map[string]corev1.VolumeSource{
		"inline": testcluster.Inline(nodePort), "claimed": testcluster.Claimed("data"), "joined": testcluster.Inline("listener-name=shared"),
	} {
		start(s, schedule(s, node, testcluster.Server(name, source)))
	}
	testcluster.Edit(s, "data", func(c *corev1.PersistentVolumeClaim) { c.Spec.VolumeName = volume.PersistentVolumeName(c) })
	backup := map[string][]client.Object{
		"services": s.BackUp(&corev1.ServiceList{}), "listeners": s.BackUp(&v1alpha1.ListenerList{}), "pods": s.BackUp(&corev1.PodList{}),
		"podlisteners": s.BackUp(&v1alpha1.PodListenersList{}), "claims": s.BackUp(&corev1.PersistentVolumeClaimList{}),
	}
	// The API server chooses these numbers last, so no Service that is made meanwhile takes one by chance.
	published := map[string]int32{"inline-listener": 31013, "data": 31014, "shared": 31015}
	for _, service := range backup["services"] {
		service.(*corev1.Service).Spec.Ports[0].NodePort = published[service.GetName()]
	}

	for _, order := range []string{
		"services listeners podlisteners claims pods",
		"services claims pods podlisteners listeners",
		"podlisteners listeners claims services pods",
		"pods claims listeners services podlisteners",
	} {
		loseEverything(s)
		s = testcluster.New(t)
		late := map[string]bool{} // the Services that we had made anew before the restore came to them
		for kind := range strings.FieldsSeq(order) {
			for _, object := range backup[kind] {
				object = testcluster.Exported(object)
				object.SetNamespace(s.Name)
				err := s.Client.Create(t.Context(), object)
				late[object.GetName()] = late[object.GetName()] || kind == "services" && err != nil
				assert.NoError(t, client.IgnoreAlreadyExists(err), order)
			}
			awaitIdle(t)
		}
		for _, name := range []string{"inline", "claimed", "joined"} {
			entry := start(s, testcluster.Get[corev1.Pod](s, name))
			l, service := s.AwaitListener(entry.ListenerName, v1alpha1.ReasonReady), testcluster.Get[corev1.Service](s, entry.ListenerName)
			assert.True(t, metav1.IsControlledBy(service, l), order)
			assert.Equal(t, map[string]string{v1alpha1.MountLabel(l.UID): l.Name}, service.Spec.Selector, order)
			assert.Equal(t, name != "joined", len(l.OwnerReferences) > 0, order)
			if !late[entry.ListenerName] {
				assert.Equal(t, published[l.Name], entry.IngressAddresses[0].Ports["http"], order)
			}
		}
		if strings.Index(order, "services") < strings.Index(order, "pods") {
			assert.False(t, late["inline-listener"] || late["data"], "%s: a volume's Listener must wait for its Service", order)
		}
		for _, stale := range backup["podlisteners"] {
			testcluster.AwaitGone[v1alpha1.PodListeners](s, stale.GetName())
		}
	}
}

// deleteNow removes an object's finalizers first, since their controllers do not run here.
func deleteNow(s *testcluster.Space, object string) {
	s.Kubectl("patch", object, "--patch", `{"metadata": {"finalizers": null}}`)
	s.Kubectl("delete", object)
}

func loseEverything(s *testcluster.Space) {
	claim := testcluster.Get[corev1.PersistentVolumeClaim](s, "data")
	s.Kubectl("delete", "pods", "--all", "--force")
	for _, object := range []string{"pvc/data", "pv/" + claim.Spec.VolumeName} {
		deleteNow(s, object)
	}
	s.Kubectl("delete", "listeners", "--all", "--ignore-not-found")
	awaitIdle(s.T) // A controller that still sees a Listener would make its Service again.
	s.Kubectl("delete", "services", "--all", "--ignore-not-found")
}

func TestAdoptedServiceLosesWhatItsListenerDrops(t *testing.T) {
	s := parallel(t)
	class := s.Class("{serviceType: ClusterIP, serviceAnnotations: {ours: x}}")
	s.Listener("db", "className: "+class+", ports: [{name: http, port: 8080}, {name: admin, port: 9000}]")
	s.AwaitListener("db", v1alpha1.ReasonReady)
	service := testcluster.Exported(testcluster.Get[corev1.Service](s, "db"))
	service.Annotations["theirs"] = "y"
	service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: "once-exposed", Port: 15090})

	restored := testcluster.New(t)
	renamed := testcluster.Exported(service)
	renamed.Name = "copy"
	restored.Create(service, renamed)
	restored.AwaitEvent("Service/db", "Unclaimed", `Listener "db"`)
	restored.Listener("copy", "className: "+class+", "+httpPort)
	restored.AwaitListener("copy", v1alpha1.ReasonNameConflict)

	restored.Listener("db", "className: "+class+", ports: [{name: http, port: 8080}, {name: admin, port: 9000}]")
	restored.AwaitListener("db", v1alpha1.ReasonReady)
	restored.Listener("db", "className: cluster-internal, "+httpPort)
	assert.Equal(t, "http=8080", restored.AwaitListener("db", v1alpha1.ReasonReady).Status.PortSummary)
	adopted := testcluster.Get[corev1.Service](restored, "db")
	assert.Equal(t, service.UID, adopted.UID)
	assert.NotContains(t, adopted.Annotations, "ours")
	assert.Contains(t, adopted.Annotations, "theirs")
}

func TestRestoredListenerWhosePodStaysAwayIsReported(t *testing.T) {
	s, restored := parallel(t), testcluster.New(t)
	start(s, schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline(internal))))
	restored.Create(s.BackUp(&v1alpha1.ListenerList{})...)
	restored.AwaitEvent("Listener/web-listener", "Unclaimed", `pod "web"`, "will be deleted")
	restored.AwaitListener("web-listener", v1alpha1.ReasonWaitingForPods, "lost its owner")
}

func TestRestoredClaimCannotTakeAnotherClaimsVolume(t *testing.T) {
	s := parallel(t)
	victim, taker := testcluster.Claim("victim", internal), testcluster.Claim("taker", internal)
	s.Create(victim)
	taker.Spec.VolumeName = volume.PersistentVolumeName(victim)
	s.Create(taker)
	s.AwaitEvent("PersistentVolumeClaim/taker", v1alpha1.ReasonInvalidVolume, "without volumeName")
	node := addNode(s, "a", "192.0.2.1")
	pod := schedule(s, node, testcluster.Server("web", testcluster.Claimed("victim")))
	start(s, pod)

	// Once the other claim and its volume are gone, the name is free.
	waiting := schedule(s, node, testcluster.Server("waiting", testcluster.Claimed("taker")))
	s.AwaitPodListeners(waiting, v1alpha1.ReasonInvalidVolume)
	kill(s, pod)
	for _, object := range []string{"pvc/victim", "pv/" + taker.Spec.VolumeName} {
		deleteNow(s, object)
	}
	start(s, waiting)
}

func TestRestoredEphemeralClaimIsExplained(t *testing.T) {
	s := parallel(t)
	s.Create(testcluster.Claim("web-listener", internal), testcluster.Server("web", testcluster.Ephemeral(internal)))
	s.AwaitEvent("Pod/web", v1alpha1.ReasonNameConflict, `claim "web-listener" has no owner`, "delete the claim")
}
