package volume

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

// podOverriding returns a pod that mounts the claim "db" as the volume "listener", with overrides from pairs of an
// option's short name and its value.
func podOverriding(name string, pairs ...string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"other.listeners.stackable.tech/ports": "x"}}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "listener", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "db"}}}}
	for i := 0; i < len(pairs); i += 2 {
		pod.Annotations["Listener.listeners.stackable.tech/"+pairs[i]] = pairs[i+1]
	}
	return pod
}

func TestPodOverridesOptions(t *testing.T) {
	for name, row := range map[string]struct {
		volume map[string]string
		pod    []string
		want   Options
	}{
		"a class":                 {byClass("same-port", "true"), []string{"listener-class", " Shared"}, Options{Class: "shared", samePort: true}},
		"a name replaces a class": {byClass(), []string{"listener-name", "front"}, Options{Name: "front"}},
		"a class replaces a name": {options("Listener-Name", "front"), []string{"listener-class", "shared"}, Options{Class: "shared"}},
		"an empty class":          {byClass(), []string{"listener-class", ""}, Options{Class: "public"}},
		"a switch is turned off":  {byClass("Same-Port", "true"), []string{"same-port", "false"}, Options{Class: "public"}},
		"empty ports":             {byClass("ports", "http"), []string{"ports", ""}, Options{Class: "public", ports: []string{"http"}}},
		"only a comma":            {byClass("ports", "http"), []string{"ports", " , "}, Options{Class: "public", ports: []string{"http"}}},
		"empty in another case":   {byClass("Ports", "http", "ports", ""), nil, Options{Class: "public", ports: []string{"http"}}},
		"other empty options": {
			byClass("same-port", "true", "listener-group", "db", "file.a", "text"), []string{"same-port", "", "listener-group", " ", "file.a", "\n"},
			Options{Class: "public", samePort: true, Group: "db", files: map[string]string{"a": "text"}},
		},
		"a name replaces the ports": {byClass("ports", "http", "same-port", "true"), []string{"listener-name", "front", "ports", ""}, Options{Name: "front"}},
		"a mistake is mended":       {byClass("launcher", "ture"), []string{"launcher", "true"}, Options{Class: "public", Launcher: true}},
		"one of two files":          {byClass("file.A", "old", "file.a", "old"), []string{"File.A", "New"}, Options{Class: "public", files: map[string]string{"A": "New", "a": "old"}}},
	} {
		got, problem := OverridesOf(podOverriding("web", row.pod...), "listener").Parse(row.volume, explain.Object{})
		require.Nil(t, problem, name)
		got.overrides = Overrides{}
		assert.Equal(t, row.want, got, name)
	}
}

func TestMistakeInAnOverrideIsBlamedOnThePod(t *testing.T) {
	_, problem := OverridesOf(podOverriding("web", "listener-kind", "x"), "listener").Parse(byClass(), explain.Claim("db"))
	fixture.AssertProblem(t, "InvalidVolume: the pod's annotation listener.listeners.stackable.tech/listener-kind: no such option", problem)
	assert.Equal(t, explain.Pod("web"), problem.Object)
	_, problem = OverridesOf(podOverriding("web", "listener-name", "other/front"), "listener").Parse(byClass(), explain.Claim("db"))
	fixture.AssertProblem(t, "InvalidVolume: cannot be an object's name", problem)
}

func TestUnknownPortIsBlamedOnWhoeverNamesIt(t *testing.T) {
	for _, option := range [][]string{{"ports", "htp"}, {"node-ports", "htp=31000"}} {
		for want, written := range map[explain.Object]struct{ claim, pod []string }{explain.Claim("db"): {claim: option}, explain.Pod("web"): {pod: option}} {
			pod := podOverriding("web", written.pod...)
			options, problem := OverridesOf(pod, "listener").Parse(byClass(written.claim...), explain.Claim("db"))
			require.Nil(t, problem)
			_, problem = Volume{Options: options}.ClassListener([]*corev1.Pod{pod}, nil)
			fixture.AssertProblem(t, `InvalidVolume: names the port "htp"`, problem)
			assert.Equal(t, want, problem.Object)
		}
	}
}

func TestBadPlaceholderIsBlamedOnWhoeverWroteTheFile(t *testing.T) {
	entry := fixture.EntryAt(t, "a")
	for _, row := range []struct {
		inClaim, onPod, want string
		atFault              explain.Object
	}{
		{"good", "${listener.x}", "the pod's annotation listener.listeners.stackable.tech/file.b: ", explain.Pod("web")},
		{"${listener.x}", "good", "listeners.stackable.tech/file.a: ", explain.Claim("db")},
	} {
		options, problem := OverridesOf(podOverriding("web", "file.b", row.onPod), "listener").Parse(byClass("file.a", row.inClaim), explain.Claim("db"))
		require.Nil(t, problem)
		_, problem = Volume{Options: options}.Extras(&entry, nil, nil, v1alpha1.VolumeExtras{})
		fixture.AssertProblem(t, "InvalidVolume: "+row.want, problem)
		assert.Equal(t, row.atFault, problem.Object)
	}
}

func TestPodCannotChangeTheListenerOfAnotherPodOfItsClaim(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "db"}}
	waits := func(pods ...*corev1.Pod) (names []string) {
		for i, pod := range pods {
			pod.CreationTimestamp = metav1.NewTime(fixture.Now.Add(time.Duration(i) * time.Second))
		}
		for _, pod := range pods {
			if CheckSharing(claim, byClass(), OverridesOf(pod, "listener"), pods) != nil {
				names = append(names, pod.Name)
			}
		}
		return names
	}
	started := func(pod *corev1.Pod) *corev1.Pod {
		pod.Status.Phase = corev1.PodRunning
		return pod
	}
	plain := func() *corev1.Pod { return podOverriding("plain") }
	moved := func() *corev1.Pod { return podOverriding("moved", "listener-class", "shared") }

	assert.Equal(t, []string{"moved"}, waits(plain(), moved()))
	assert.Equal(t, []string{"plain"}, waits(moved(), plain()))
	assert.Equal(t, []string{"moved"}, waits(moved(), started(plain())))
	assert.Equal(t, []string{"moved", "plain"}, waits(started(moved()), started(plain())))
	assert.Equal(t, []string{"moved"}, waits(started(podOverriding("typo", "launcher", "ture")), moved()))
	assert.Contains(t, waits(started(podOverriding("typo", "same-port", "ture")), moved()), "moved")
	assert.Empty(t, waits(started(podOverriding("typo", "launcher", "ture")), plain()))
	assert.Empty(t, waits(started(plain()), podOverriding("same", "listener-class", "Public", "file.a", "x", "launcher", "true")))
}

func TestPinIsReleasableIfOnlyThePodNamesTheClass(t *testing.T) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "1"}}
	pv := fixture.Parse[corev1.PersistentVolume](t, "metadata: {name: pvc-1}, spec: {csi: {}}")
	class := fixture.Parse[v1alpha1.ListenerClass](t, "spec: {releasePinAfter: 1m}")
	assert.True(t, Releasable(claim, pv, class, OverridesOf(podOverriding("db", "listener-class", "pinned"), "listener")))
	assert.False(t, Releasable(claim, pv, class, Overrides{}))
}

func TestMisspelledRangesOnAPodReplaceThoseOfItsVolume(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"listener.listeners.stackable.tech/source-range": "192.0.2.7"}}}
	assert.Equal(t, []string{"192.0.2.7"}, SourceRangesOf(OverridesOf(pod, "listener").Apply(byClass("source-ranges", "192.0.2.0/24"))))
}
