package volume

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func seatOptions(t *testing.T, name string) Options {
	t.Helper()
	o, problem := parseOptions(options("listener-name", name), explain.Claim("c"))
	require.Nil(t, problem)
	return o
}

func TestOrdinalAsPeopleTypeIt(t *testing.T) {
	pod := fixture.Parse[corev1.Pod](t, "metadata: {name: hdfs-7, "+inStatefulSet+"}")
	for typed, want := range map[string]string{
		"seat-{ordinal}": "seat-7", "\tSeat-{ Ordinal }\n": "seat-7", "{ORDINAL}": "7", "a{ordinal}.b{\tordinal}": "a7.b7", "seat": "seat",
	} {
		o, problem := seatOptions(t, typed).ForPod(pod)
		require.Nil(t, problem, typed)
		assert.Equal(t, want, o.Name)
		_, name := Target(options("listener-name", typed))
		assert.Equal(t, want, NameForPod(name, pod))
	}
}

func TestRefusedVariables(t *testing.T) {
	for message, annotations := range map[string]map[string]string{
		`listener-name: "{pod}" is not a variable; the only one is {ordinal}`: options("listener-name", "{ordinal}-{pod}"),

		`"${ordinal}" is not a variable`:              options("listener-name", "seat-${ordinal}"),
		`"{{ordinal}}" is not a variable`:             options("listener-name", "seat-{{ ordinal }}"),
		`"{ordinal" is not a variable`:                options("listener-name", "seat-{ordinal"),
		`"}" is not a variable`:                       options("listener-name", "seat-ordinal}"),
		`"{ordinal+1}" is not a variable`:             options("listener-name", "seat-{ordinal+1}"),
		`"seat_{ordinal}" cannot be an object's name`: options("listener-name", "seat_{ordinal}"),

		`listener-class: "{ordinal}" is not filled in, because a class's name takes no variables; name one class`: options("listener-class", "zone-{Ordinal}"),
	} {
		_, problem := parseOptions(annotations, explain.Volume("listener"))
		fixture.AssertProblem(t, "InvalidVolume: "+message, problem)
	}

	_, problem := seatOptions(t, strings.Repeat("a", 252)+"{ordinal}").ForPod(fixture.Parse[corev1.Pod](t, "metadata: {name: hdfs-10, "+inStatefulSet+"}"))
	fixture.AssertProblem(t, "InvalidVolume: cannot be an object's name", problem)
}

func TestWhichPodsHaveAnOrdinal(t *testing.T) {
	const replica, indexed = "labels: {statefulset.kubernetes.io/pod-name: db-3}", `labels: {batch.kubernetes.io/job-completion-index: "4"}`
	for _, row := range []struct{ name, metadata, want string }{
		{"a replica", "name: hdfs-0, " + inStatefulSet, "seat-0"},
		{"a replica of a set that starts high", "name: hdfs-20260101, " + inStatefulSet, "seat-20260101"},
		{"a replica that has lost its owner", "name: db-3, " + replica, "seat-3"},
		{"a copy of a replica", "name: db-3-copy-1, " + replica, ""},
		{"a pod of an Indexed Job", "name: work-1-4-24567, " + indexed, "seat-4"},
		{"a copy of that", "name: work-1-4-24567-copy, " + indexed, ""},
		{"a pod of another Job", "name: work-4-24567, ownerReferences: [{kind: Job, name: work-4, controller: true}]", ""},
		{"a bare pod with a number", "name: db-3", ""},
		{"a bare pod", "name: db", ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "metadata: {"+row.metadata+"}")
			o, problem := seatOptions(t, "seat-{ordinal}").ForPod(pod)
			if row.want == "" {
				fixture.AssertProblem(t, `InvalidVolume: pod "`+pod.Name+`" has no ordinal; run the pod in a StatefulSet`, problem)
				return
			}
			require.Nil(t, problem)
			assert.Equal(t, row.want, o.Name)
		})
	}
}

func TestWhichClaimsHaveAnOrdinal(t *testing.T) {
	const (
		replica = "metadata: {name: hdfs-2-5, " + inStatefulSet + "}, "
		owned   = "ownerReferences: [{kind: Pod, name: hdfs-2-5, controller: true}]"
	)
	mounts := func(claim string) string {
		return "spec: {volumes: [{name: listener, persistentVolumeClaim: {claimName: " + claim + "}}]}"
	}
	for _, row := range []struct {
		name, claim   string
		pods          []string
		want, problem string
	}{
		{name: "from a template", claim: "metadata: {name: listener-hdfs-2-5}", pods: []string{replica + mounts("listener-hdfs-2-5")}, want: "seat-5"},
		{
			name: "from a template, with a visitor", claim: "metadata: {name: listener-hdfs-2-5}",
			pods: []string{"metadata: {name: visitor}, " + mounts("listener-hdfs-2-5"), replica + mounts("listener-hdfs-2-5")}, want: "seat-5",
		},
		{name: "before its pod", claim: "metadata: {name: listener-hdfs-2-5}", problem: "WaitingForPods: no pod mounts"},
		{name: "bound before, with no pod", claim: "metadata: {name: listener-hdfs-2-5}, spec: {volumeName: pvc-a}", want: "seat-5"},
		{
			name: "bound before, and owned by a pod that a scale-down has ended", want: "seat-5",
			claim: "metadata: {name: listener-hdfs-2-5, " + owned + "}, spec: {volumeName: pvc-a}",
		},
		{
			name: "ephemeral, with a number in its volume's name", claim: "metadata: {name: hdfs-2-5-net-1, " + owned + "}, spec: {volumeName: pvc-a}",
			pods: []string{replica + "spec: {volumes: [{name: net-1, ephemeral: {}}]}"}, want: "seat-5",
		},
		{
			name: "ephemeral, of a bare pod", claim: "metadata: {name: web-0-listener}",
			pods: []string{"metadata: {name: web-0}, spec: {volumes: [{name: listener, ephemeral: {}}]}"}, problem: `InvalidVolume: pod "web-0" has no ordinal`,
		},
		{name: "plain", claim: "metadata: {name: data-5}", pods: []string{replica + mounts("data-5")}, problem: `InvalidVolume: claim "data-5" has no ordinal`},
	} {
		t.Run(row.name, func(t *testing.T) {
			claim := fixture.Parse[corev1.PersistentVolumeClaim](t, row.claim)
			var pods []*corev1.Pod
			for _, pod := range row.pods {
				pods = append(pods, fixture.Parse[corev1.Pod](t, pod))
			}
			o, problem := seatOptions(t, "seat-{ordinal}").ForClaim(claim, pods)
			fixture.AssertProblem(t, row.problem, problem)
			if problem == nil {
				assert.Equal(t, row.want, o.Name)
				assert.Contains(t, NamesForClaim("seat-{ordinal}", claim), o.Name, "the Listener would not wake the claim")
			}
		})
	}
}

func TestPersistentVolumeHoldsTheFilledName(t *testing.T) {
	claim := claimFor(t, `Listener-Name: "Seat-{ ordinal }"`, "volumeName: pvc-abcd")
	o, problem := ParseClaim(claim, Overrides{})
	require.Nil(t, problem)
	o, problem = o.ForClaim(claim, nil)
	require.Nil(t, problem)
	pv := PersistentVolume(claim, o, corev1.PersistentVolumeReclaimDelete)
	assert.Equal(t, map[string]string{v1alpha1.OptionListenerName: "seat-0"}, pv.Spec.CSI.VolumeAttributes)
	assert.Equal(t, "seat-0", pv.Labels[v1alpha1.LabelListenerName])

	bound, problem := ParseBoundOptions(claim, pv.Spec.CSI.VolumeAttributes, Overrides{})
	require.Nil(t, problem)
	assert.Equal(t, "seat-0", bound.Name)
	_, problem = ParseBoundOptions(claim, claim.Annotations, Overrides{})
	fixture.AssertProblem(t, "InvalidVolume: no variable is filled in there", problem)

	class := fixture.Parse[v1alpha1.ListenerClass](t, "spec: {releasePinAfter: 1m}")
	for name, same := range map[string]bool{"seat-{ordinal}": true, "seat-0": true, "seat-1": false, "chair-{ordinal}": false} {
		claim.Annotations = options("listener-name", name)
		assert.Equal(t, same, SameTarget(claim, pv.Spec.CSI.VolumeAttributes), name)
		assert.Equal(t, same, Releasable(claim, pv, class, Overrides{}), name)
	}
}
