//go:build integration

package integration

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

func awaitData(s *testcluster.Space, name string, want map[string]string) *corev1.ConfigMap {
	s.T.Helper()
	return testcluster.Await(s, name, func(c *assert.CollectT, m *corev1.ConfigMap) { assert.Equal(c, want, m.Data) })
}

func TestMirrorNeedsConsent(t *testing.T) {
	s, shop := parallel(t), alone(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB)
	shop.Group("db", `from: {namespace: `+s.Name+`, name: db}, configMap: {name: db, data: {URI: "db://${listener.endpoints.http}"}}`)
	pod := schedule(shop, addNode(s, "a", "192.0.2.1"), testcluster.Server("client", testcluster.Inline(readsDB)))
	for _, object := range []string{"ListenerGroup/db", "Pod/client"} {
		shop.AwaitEvent(object, v1alpha1.ReasonNotShared, "spec.shareWith")
	}
	_, err := testcluster.Find[corev1.ConfigMap](shop, "db")
	require.ErrorContains(t, err, "not found")

	s.Group("db", selectsDB+", shareWith: ["+shop.Name+"]")
	start(shop, pod)
	s.SetBalancer("db-0", "203.0.113.2")
	awaitData(shop, "db", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.2:8080", "URI": "db://203.0.113.2:8080"})
	awaitList(shop, pod, "db-0=203.0.113.2")

	s.Group("db", selectsDB)
	assert.Empty(t, shop.AwaitGroup("db", v1alpha1.ReasonNotShared).Status.Members)
	awaitData(shop, "db", nil)
	assert.Equal(t, "db-0=203.0.113.2", listed(shop.AwaitPodListeners(pod, v1alpha1.ReasonNotShared).Spec.Extras["listener"].Members))

	assert.ErrorContains(t, shop.TryApply("---\n{apiVersion: listeners.stackable.tech/v1alpha1, kind: ListenerGroup, metadata: {name: relay}, "+
		"spec: {from: {namespace: x, name: db}, shareWith: [third]}}"), "a mirror takes its members from")
}

func TestConfigMapOfSomebodyElseIsLeftAlone(t *testing.T) {
	s := parallel(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	theirs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "settings"}, Data: map[string]string{"a": "b"}}
	s.Create(theirs)
	s.Group("db", selectsDB+", configMap: {name: settings}")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Server("client", testcluster.Inline(readsDB)))
	start(s, pod)
	for _, object := range []string{"ListenerGroup/db", "Pod/client"} {
		s.AwaitEvent(object, v1alpha1.ReasonNameConflict, `ConfigMap "settings"`, "set another spec.configMap.name")
	}
	assert.Equal(t, theirs.ResourceVersion, testcluster.Get[corev1.ConfigMap](s, "settings").ResourceVersion)

	s.Delete(theirs)
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	s.Group("second", selectsDB+", configMap: {name: settings, data: {x: z}}")
	s.AwaitGroup("second", v1alpha1.ReasonNameConflict)
	awaitData(s, "settings", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.1:8080"})
}

func TestConfigMapFollowsItsGroup(t *testing.T) {
	s := parallel(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	want := map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.1:8080"}
	s.Group("db", selectsDB+`, configMap: {name: old, data: {URI: "${listener.endpoints.htp}"}}`)
	s.AwaitGroup("db", v1alpha1.ReasonInvalidTemplate, "use one of listener.endpoints.http")
	s.Group("db", selectsDB+", configMap: {name: old}")
	awaitData(s, "old", want)

	// It is edited, and loses its owner as in a restore from backup.
	s.Kubectl("patch", "configmap", "old", "--type=merge", "--patch", `{"metadata": {"ownerReferences": null, "annotations": {"theirs": "x"}}, "data": {"LISTENER_ENDPOINTS_HTTP": "x"}}`)
	mended := awaitData(s, "old", want)
	assert.NotNil(t, metav1.GetControllerOf(mended))
	assert.Contains(t, mended.Annotations, "theirs")
	s.Delete(mended)
	awaitData(s, "old", want)

	s.Group("db", selectsDB+`, configMap: {name: " New"}`)
	awaitData(s, "new", want)
	testcluster.AwaitGone[corev1.ConfigMap](s, "old")
}

func TestRestoredConfigMapDoesNotOfferItsOldList(t *testing.T) {
	s := parallel(t)
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB+", configMap: {name: db}")
	saved := testcluster.Get[corev1.ConfigMap](s, "db")
	s.Kubectl("delete", "listenergroup", "db")
	testcluster.AwaitGone[corev1.ConfigMap](s, "db")

	// A restore brings ConfigMaps before groups. A copy under another name is the user's own.
	for _, name := range []string{"copy", "db"} {
		s.Create(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: saved.Labels, Annotations: saved.Annotations}, Data: saved.Data})
	}
	testcluster.AwaitGone[corev1.ConfigMap](s, "db")
	s.Group("db", selectsDB+", configMap: {name: db}")
	s.SetBalancer("db-0", "203.0.113.2")
	awaitData(s, "db", httpEndpoints("203.0.113.2:8080"))
	assert.Equal(t, saved.Data, testcluster.Get[corev1.ConfigMap](s, "copy").Data)
}

func TestKeysThatAreNotOursStay(t *testing.T) {
	t.Parallel()
	theirs := map[string]string{"password": "x", "LISTENER_ENDPOINTS_THEIRS": "y"}
	for name, end := range map[string]func(*testcluster.Space){
		"group is deleted": func(s *testcluster.Space) { s.Kubectl("delete", "listenergroup", "db") },
		"another name":     func(s *testcluster.Space) { s.Group("db", selectsDB+", configMap: {name: other}") },
		"no ConfigMap":     func(s *testcluster.Space) { s.Group("db", selectsDB) },
		"no member":        func(s *testcluster.Space) { s.Kubectl("delete", "listener", "db-0") },
		"not shared":       func(s *testcluster.Space) { s.Group("db", "from: {namespace: x, name: x}, configMap: {name: db}") },
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			fixedMember(s, s.Class(testcluster.ManualBalancer))
			s.Group("db", selectsDB+", configMap: {name: db, data: {URI: ours}}")
			owners := testcluster.Get[corev1.ConfigMap](s, "db").OwnerReferences
			assert.True(t, slices.ContainsFunc(owners, ownership.IsAnchor), "or keys that come while no controller runs would go with the group")
			s.Apply("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: db}, data: {password: x, LISTENER_ENDPOINTS_THEIRS: 'y'}, binaryData: {blob: AA==}}")

			s.Group("db", selectsDB+", configMap: {name: db, data: {password: ours}}")
			s.AwaitGroup("db", v1alpha1.ReasonNameConflict, `"password"`, "rename the key")
			shared := awaitData(s, "db", map[string]string{"password": "x", "LISTENER_ENDPOINTS_THEIRS": "y", "LISTENER_ENDPOINTS_HTTP": "203.0.113.1:8080"})
			assert.Empty(t, shared.OwnerReferences, "the garbage collector would take their keys")

			end(s)
			assert.Contains(t, awaitData(s, "db", theirs).BinaryData, "blob")
		})
	}
}

func TestConfigMapWithoutARecordOfItsKeys(t *testing.T) {
	s := parallel(t)
	s.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "db", Labels: map[string]string{v1alpha1.LabelGroup: "db"}},
		Data:       map[string]string{"LISTENER_ENDPOINTS_HTTP": "old:1", "LISTENER_ENDPOINTS_GONE": "old:2", "URI": "old:1", "password": "x"},
	})
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB+`, configMap: {name: db, data: {" URI": "${listener.endpoints.http}"}}`)
	awaitData(s, "db", map[string]string{"LISTENER_ENDPOINTS_HTTP": "203.0.113.1:8080", "URI": "203.0.113.1:8080", "password": "x"})
}

func TestConfigMapWithAnEmptyGroupLabelIsNoGroups(t *testing.T) {
	s := alone(t)
	s.In("").Kubectl("delete", "listenergroups", "--all", "--all-namespaces") // Those of earlier tests have timers.
	fixedMember(s, s.Class(testcluster.ManualBalancer))
	s.Group("db", selectsDB)
	s.AwaitGroup("db", v1alpha1.ReasonReady)
	reconciles := func() float64 {
		awaitIdle(t)
		page, err := running.metrics()
		require.NoError(t, err)
		return testcluster.Sum(page, `controller_runtime_reconcile_total{controller="group"`)
	}
	before := reconciles()
	require.Positive(t, before)
	numbers := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "numbers", Labels: map[string]string{v1alpha1.LabelGroup: ""}}}
	s.Create(numbers)
	assert.InDelta(t, before, reconciles(), 0)

	s.Group("db", selectsDB+", configMap: {name: numbers}")
	s.AwaitGroup("db", v1alpha1.ReasonNameConflict)
	assert.Equal(t, numbers.ResourceVersion, testcluster.Get[corev1.ConfigMap](s, "numbers").ResourceVersion)
}
