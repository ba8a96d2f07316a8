package volume

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestHostOf(t *testing.T) {
	const owned = ", ownerReferences: [{kind: ReplicaSet, controller: true}]"
	sets := map[string]*appsv1.StatefulSet{"my-db": fixture.Parse[appsv1.StatefulSet](t, "spec: {volumeClaimTemplates: [{metadata: {name: way-in}}]}")}
	for name, row := range map[string]struct{ pod, hostname, volume, claim, want string }{
		"the pod itself":                {"my-db-0", "my-db-0", "way-in", "way-in-my-db-0", ""},
		"itself, under a second name":   {"my-db-0", "my-db-0", "again", "way-in-my-db-0", ""},
		"a copy":                        {"debug", "my-db-0", "way-in", "way-in-my-db-0", "my-db-0"},
		"a copy that outlives the set":  {"debug", "gone-0", "way-in", "way-in-gone-0", "gone-0"},
		"another workload":              {"backup" + owned, "", "theirs", "way-in-my-db-10", "my-db-10"},
		"a plain claim with a number":   {"web-x" + owned, "web-1", "way-in", "way-in-web-1", ""},
		"a plain claim of a bare pod":   {"web", "", "way-in", "way-in-web-1", ""},
		"a plain claim of the set":      {"my-db-1", "my-db-1", "shared", "shared-my-db-0", ""},
		"a plain claim with no ordinal": {"debug", "web", "way-in", "way-in-web", ""},
		"only a number":                 {"debug", "", "way-in", "way-1", ""},
	} {
		pod := fixture.Parse[corev1.Pod](t, "metadata: {name: "+row.pod+"}, spec: {hostname: '"+row.hostname+"', "+
			"volumes: [{name: "+row.volume+", persistentVolumeClaim: {claimName: "+row.claim+"}}]}")
		assert.Equal(t, row.want, HostOf(row.claim, pod, func(name string) *appsv1.StatefulSet { return sets[name] }), name)
	}
}

func TestGuestReadsTheListenerOfItsHost(t *testing.T) {
	host := podOverriding("db-2", "listener-name", "seat-{ordinal}", "launcher", "true")
	host.Labels = map[string]string{appsv1.StatefulSetPodNameLabel: host.Name}
	guest := OverridesOf(podOverriding("debug", "listener-class", "other", "file.a", "own"), "listener")
	got, problem := guest.AsGuest(OverridesOf(host, "listener")).Parse(byClass(), explain.Object{})
	require.Nil(t, problem)
	got.overrides = Overrides{}
	assert.Equal(t, Options{Name: "seat-2", Launcher: true, files: map[string]string{"a": "own"}}, got)
}
