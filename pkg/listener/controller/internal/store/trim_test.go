package store

import (
	"reflect"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestOnlyOurRoutesAreCachedWhole(t *testing.T) {
	withKey := func(meta metav1.ObjectMeta) *route.Route {
		meta.Name = "db"
		return &route.Route{ObjectMeta: meta, Spec: route.Spec{TLS: &route.TLS{Certificate: "public", Key: "private"}}}
	}
	cached := func(r *route.Route) *route.Route {
		trimmed, err := trim(r.DeepCopy())
		require.NoError(t, err)
		trimmed.(*route.Route).ManagedFields = nil
		return trimmed.(*route.Route)
	}
	foreign := withKey(metav1.ObjectMeta{Annotations: map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "private"}})
	assert.Equal(t, &route.Route{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, cached(foreign))

	owned := withKey(metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Listener", Controller: new(true)}}})
	restored := withKey(metav1.ObjectMeta{Labels: map[string]string{"app.kubernetes.io/managed-by": v1alpha1.ManagedBy, "app.kubernetes.io/instance": "db"}})
	assert.Equal(t, owned, cached(owned))
	assert.Equal(t, restored, cached(restored))
}

func TestCachedObjectsShareEqualPartsOnly(t *testing.T) {
	cached := func(size, class string) *corev1.PersistentVolumeClaim {
		claim := fixture.Parse[corev1.PersistentVolumeClaim](t, "metadata: {annotations: {class: "+class+"}}, spec: {resources: {requests: {storage: "+size+"}}}")
		trimmed, err := trim(claim.DeepCopy())
		require.NoError(t, err)
		assert.True(t, equality.Semantic.DeepEqual(claim, trimmed))
		return trimmed.(*corev1.PersistentVolumeClaim)
	}
	a, b, c := cached("1", "public"), cached("1", "private"), cached("2", "public")
	assert.Equal(t, reflect.ValueOf(a.Spec.Resources.Requests).Pointer(), reflect.ValueOf(b.Spec.Resources.Requests).Pointer())
	assert.Equal(t, reflect.ValueOf(a.Annotations).Pointer(), reflect.ValueOf(c.Annotations).Pointer())
}

func TestReplicasShareTheTextOfTheirFiles(t *testing.T) {
	text := func(name string) *byte {
		pod, err := trim(fixture.Parse[corev1.Pod](t, "spec: {volumes: [{csi: {driver: "+v1alpha1.DriverName+", volumeAttributes: {file.a: text, own: "+name+"}}}]}"))
		require.NoError(t, err)
		return unsafe.StringData(pod.(*corev1.Pod).Spec.Volumes[0].CSI.VolumeAttributes["file.a"])
	}
	assert.Same(t, text("a"), text("b"))
}

func TestPartsThatDifferOnlyInATimeAreNotShared(t *testing.T) {
	for second := range int64(2) {
		l, since := &v1alpha1.Listener{}, metav1.NewTime(time.Unix(second, 0))
		l.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, LastTransitionTime: since}}
		_, err := trim(l)
		require.NoError(t, err)
		assert.Equal(t, since, l.Status.Conditions[0].LastTransitionTime)
	}
}

func TestTextsOfFormerVersionsAreNotKeptWithoutEnd(t *testing.T) {
	for version := range 64 {
		_, err := trim(&corev1.ConfigMap{Data: map[string]string{"list": strings.Repeat("x", 1<<20-version)}})
		require.NoError(t, err)
	}
	kept := 0
	for _, text := range lately.texts {
		kept += len(text)
	}
	assert.Less(t, kept, 16<<20)
}
