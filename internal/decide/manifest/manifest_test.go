package manifest

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

type ofService = Of[corev1ac.ServiceSpecApplyConfiguration]

func TestDrift(t *testing.T) {
	const (
		http  = "spec: {ports: [{name: http, port: 80}]}"
		owned = "metadata: {ownerReferences: [{kind: Listener, name: web, uid: a}]}"
	)
	for name, row := range map[string]struct {
		want, live string
		drift      []string
	}{
		"fields that others set": {"spec: {type: NodePort}", "metadata: {labels: {a: b}}, spec: {type: NodePort, clusterIP: 10.0.0.1, selector: {a: b}}", nil},
		"another value":          {"spec: {type: NodePort}", "spec: {type: ClusterIP}", []string{"spec.type"}},
		"a missing value":        {"spec: {publishNotReadyAddresses: true}", "", []string{"spec.publishNotReadyAddresses"}},
		"a false that is lost":   {"spec: {publishNotReadyAddresses: false}", "", nil},
		"a false that is turned": {"spec: {publishNotReadyAddresses: false}", "spec: {publishNotReadyAddresses: true}", []string{"spec.publishNotReadyAddresses"}},

		"one of the labels":      {"metadata: {labels: {a: b, c: d}}", "metadata: {labels: {a: b, c: x, e: f}}", []string{"label c"}},
		"an empty annotation":    {"metadata: {annotations: {a: ''}}", "", []string{"annotation a"}},
		"a second owner":         {owned, "metadata: {ownerReferences: [{kind: Pod, name: p, uid: p}, {kind: Listener, name: web, uid: a}]}", nil},
		"an owner's namesake":    {owned, "metadata: {ownerReferences: [{kind: Listener, name: web, uid: b}]}", []string{"metadata.ownerReferences"}},
		"a missing finalizer":    {"metadata: {finalizers: [ours]}", "metadata: {finalizers: [theirs]}", []string{"metadata.finalizers"}},
		"the same selector":      {"spec: {selector: {a: b}}", "spec: {selector: {a: b}}", nil},
		"a narrower selector":    {"spec: {selector: {a: b}}", "spec: {selector: {a: b, c: d}}", []string{"spec.selector"}},
		"a port with defaults":   {http, "spec: {ports: [{name: http, port: 80, protocol: TCP, nodePort: 31080}]}", nil},
		"a port before ours":     {http, "spec: {ports: [{name: admin, port: 81}, {name: http, port: 80}]}", nil},
		"a port that is changed": {http, "spec: {ports: [{name: http, port: 81}]}", []string{"spec.ports"}},
		"several, sorted": {
			"metadata: {labels: {a: b}, annotations: {a: b}}, spec: {type: NodePort, externalName: a}", "",
			[]string{"annotation a", "label a", "spec.externalName", "spec.type"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			drift, err := fixture.Parse[ofService](t, row.want).Drift(fixture.Parse[corev1.Service](t, row.live))
			require.NoError(t, err)
			assert.Equal(t, row.drift, drift)
		})
	}
}

func TestStampShowsAFieldThatWeNoLongerSet(t *testing.T) {
	const before, after = "spec: {type: NodePort, externalTrafficPolicy: Local}", "spec: {type: NodePort}"
	stamped := func(fields string) *ofService {
		m := fixture.Parse[ofService](t, fields)
		m.Stamp()
		return m
	}
	live := fixture.Parse[corev1.Service](t, before)
	live.Annotations = stamped(before).Metadata.Annotations
	for fields, want := range map[string][]string{before: nil, after: {HashField}} {
		drift, err := stamped(fields).Drift(live)
		require.NoError(t, err)
		assert.Equal(t, want, drift, fields)
	}
}

// Live objects hold their hashes, so another way to compute them would make an upgrade write every object again.
func TestStampIsThatOfStoredObjects(t *testing.T) {
	m := fixture.Parse[ofService](t, "kind: Service, metadata: {annotations: {a: b}}, spec: {type: NodePort}")
	m.Stamp()
	assert.Equal(t, map[string]string{"a": "b", v1alpha1.AnnotationAppliedHash: "648bdfbf80ea3513"}, m.Metadata.Annotations)
}
