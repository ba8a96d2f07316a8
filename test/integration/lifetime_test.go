//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func awaitMounted(s *testcluster.Space, name string, want metav1.ConditionStatus, words string) {
	s.T.Helper()
	testcluster.Await(s, name, func(c *assert.CollectT, l *v1alpha1.Listener) {
		mounted := meta.FindStatusCondition(l.Status.Conditions, v1alpha1.ConditionMounted)
		require.NotNil(c, mounted)
		assert.Equal(c, want, mounted.Status)
		assert.Contains(c, mounted.Message, words)
	})
}

func TestFinishedPodKeepsOnlyAListenerThatOutlivesIt(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Listener("shared", "className: cluster-internal, "+httpPort)
	s.Create(testcluster.Claim("data", internal))
	ephemeral := schedule(s, node, testcluster.Server("ephemeral", testcluster.Ephemeral(internal)))
	claim := testcluster.Claim("ephemeral-listener", internal) // as Kubernetes makes it
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ephemeral, corev1.SchemeGroupVersion.WithKind("Pod"))}
	s.Create(claim)
	pods := []*corev1.Pod{
		ephemeral,
		schedule(s, node, testcluster.Server("inline", testcluster.Inline(internal))),
		schedule(s, node, testcluster.Server("claimed", testcluster.Claimed("data"))),
		schedule(s, node, testcluster.Server("joined", testcluster.Inline("listener-name=shared"))),
	}
	for i, pod := range pods {
		awaitMounted(s, start(s, pod).ListenerName, metav1.ConditionTrue, "")
		finish(s, pod, []corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}[i%2])
	}
	testcluster.AwaitGone[v1alpha1.Listener](s, "inline-listener")
	testcluster.AwaitGone[v1alpha1.Listener](s, "ephemeral-listener")
	awaitMounted(s, "data", metav1.ConditionFalse, `delete claim "data"`)
	awaitMounted(s, "shared", metav1.ConditionFalse, "delete it")
}

func TestListenerThatNoPodMountsShows(t *testing.T) {
	s := alone(t)
	const series = `listener_csi_unmounted_listeners{type="LoadBalancer"}`
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("listener-db-0", "listener-class="+s.Class(testcluster.ManualBalancer)))
	pod := schedule(s, node, testcluster.Server("db-0", testcluster.Claimed("listener-db-0")))
	s.SetBalancer("listener-db-0", "203.0.113.1")
	start(s, pod)
	page, err := running.metrics()
	require.NoError(t, err)
	before := testcluster.Sum(page, series)

	kill(s, pod)
	awaitMetric(s, series, before+1)
	assert.Regexp(t, `listener-db-0 .* True +Ready +False`, s.Kubectl("get", "listeners"))
	endpoints, err := testcluster.Run("", testcluster.Path("bin/kubectl-listener"), "endpoints", "-n", s.Name)
	require.NoError(t, err)
	assert.Regexp(t, `203.0.113.1:8080 +NoPod`, endpoints)

	start(s, schedule(s, node, testcluster.Server("db-0", testcluster.Claimed("listener-db-0"))))
	awaitMetric(s, series, before)
}

func TestPodCarriesOnlyTheMountLabelsOfItsVolumes(t *testing.T) {
	s := parallel(t)
	node := addNode(s, "a", "192.0.2.1")
	s.Create(testcluster.Claim("data", internal))
	start(s, schedule(s, node, testcluster.Server("web", testcluster.Claimed("data"))))
	original := testcluster.Get[corev1.Pod](s, "web")

	copied := testcluster.Exported(original)
	copied.Name, copied.Spec.Volumes[0].VolumeSource = "copy", testcluster.Inline(internal)
	s.Create(copied)
	own := s.AwaitListener(start(s, copied).ListenerName, v1alpha1.ReasonReady)
	assert.Equal(t, map[string]string{"app": "web", v1alpha1.MountLabel(own.UID): own.Name}, testcluster.Get[corev1.Pod](s, "copy").Labels)

	// A running pod keeps its traffic through a mistake in its options.
	s.Kubectl("annotate", "pvc/data", v1alpha1.OptionSamePort+"=perhaps")
	s.AwaitPodListeners(original, v1alpha1.ReasonInvalidVolume)
	assert.Equal(t, original.Labels, testcluster.Get[corev1.Pod](s, "web").Labels)
}

func TestPodKeepsTheLabelThatItsServiceStillSelects(t *testing.T) {
	s := parallel(t)
	class := s.Class("serviceType: ClusterIP")
	start(s, schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("web", testcluster.Inline("listener-class="+class))))
	annotate := func(key string) {
		testcluster.Edit(s, class, func(c *v1alpha1.ListenerClass) { c.Spec.ServiceAnnotations = map[string]string{key: "x"} })
	}
	annotate("not a key")
	old := s.AwaitListener("web-listener", v1alpha1.ReasonWriteRefused)
	testcluster.Edit(s, "web-listener", func(o *corev1.Service) { o.OwnerReferences = nil }) // as --cascade=orphan does
	s.Delete(old)
	testcluster.Await(s, "web", func(c *assert.CollectT, p *corev1.Pod) { assert.Len(c, p.Labels, 3) })

	annotate("key")
	testcluster.Await(s, "web", func(c *assert.CollectT, p *corev1.Pod) { assert.NotContains(c, p.Labels, v1alpha1.MountLabel(old.UID)) })
}

func TestListenerOfAPodThatFinishedUnderAnEarlierReleaseGoes(t *testing.T) {
	s := parallel(t)
	pod := testcluster.Server("job", corev1.VolumeSource{})
	s.Create(pod)
	finish(s, pod, corev1.PodSucceeded)
	testcluster.Edit(s, pod.Name, func(p *corev1.Pod) { p.Labels[v1alpha1.MountLabel("1")] = "job-listener" })
	s.Create(&v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{
		Name: "job-listener", Annotations: map[string]string{v1alpha1.AnnotationPod: pod.Name, v1alpha1.AnnotationAppliedHash: "0"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}},
	}})
	testcluster.AwaitGone[v1alpha1.Listener](s, "job-listener")
}

// A new leader can have a Listener in its cache, and hear nothing of the pod, from its creation to its deletion.
func TestListenerOfAPodThatTheWatchNeverShowedGoes(t *testing.T) {
	s := alone(t)
	driver := testcluster.Get[storagev1.CSIDriver](s, v1alpha1.DriverName)
	cutWatch, mendWatch := restartWithFrailWatch(t, "pods")
	awaitIdle(t)
	cutWatch()
	pod := testcluster.Server("brief", testcluster.Inline(internal))
	s.Create(pod)
	s.Create(&v1alpha1.Listener{ // as the last leader made it
		ObjectMeta: metav1.ObjectMeta{
			Name: "brief-listener", Annotations: map[string]string{v1alpha1.AnnotationPod: pod.Name},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}, ownership.Anchor(driver.UID)},
		},
		Spec: v1alpha1.ListenerSpec{ClassName: "cluster-internal", Ports: []v1alpha1.ListenerPort{{Name: "http", Port: 8080}}},
	})
	s.AwaitListener("brief-listener", v1alpha1.ReasonReady)
	awaitIdle(t)

	kill(s, pod)
	mendWatch()
	testcluster.AwaitGone[v1alpha1.Listener](s, "brief-listener")
}
