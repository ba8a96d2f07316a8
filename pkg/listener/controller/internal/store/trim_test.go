package store

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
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
		return trimmed.(*route.Route)
	}
	foreign := withKey(metav1.ObjectMeta{Annotations: map[string]string{"kubectl.kubernetes.io/last-applied-configuration": "private"}})
	assert.Equal(t, &route.Route{ObjectMeta: metav1.ObjectMeta{Name: "db"}}, cached(foreign))

	owned := withKey(metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Listener", Controller: new(true)}}})
	restored := withKey(metav1.ObjectMeta{Labels: map[string]string{"app.kubernetes.io/managed-by": v1alpha1.ManagedBy, "app.kubernetes.io/instance": "db"}})
	assert.Equal(t, owned, cached(owned))
	assert.Equal(t, restored, cached(restored))
}

func TestCachedObjectsShareEqualMapsOnly(t *testing.T) {
	cached := func(size, class string) *corev1.PersistentVolumeClaim {
		claim := fixture.Parse[corev1.PersistentVolumeClaim](t, "metadata: {annotations: {class: "+class+"}}, spec: {resources: {requests: {storage: "+size+"}}}")
		trimmed, err := trim(claim.DeepCopy())
		require.NoError(t, err)
		assert.Equal(t, claim, trimmed)
		return trimmed.(*corev1.PersistentVolumeClaim)
	}
	a, b, c := cached("1", "public"), cached("1", "private"), cached("2", "public")
	assert.Equal(t, reflect.ValueOf(a.Spec.Resources.Requests).Pointer(), reflect.ValueOf(b.Spec.Resources.Requests).Pointer())
	assert.Equal(t, reflect.ValueOf(a.Annotations).Pointer(), reflect.ValueOf(c.Annotations).Pointer())
}

func TestReplicasShareTheTextOfTheirFiles(t *testing.T) {
	options := func(name string) uintptr {
		pod, err := trim(fixture.Parse[corev1.Pod](t, "metadata: {name: "+name+"}, spec: {volumes: [{csi: {driver: "+v1alpha1.DriverName+", volumeAttributes: {file.a: text}}}]}"))
		require.NoError(t, err)
		return reflect.ValueOf(pod.(*corev1.Pod).Spec.Volumes[0].CSI.VolumeAttributes).Pointer()
	}
	assert.Equal(t, options("a"), options("b"))
}
