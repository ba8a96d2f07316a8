package diagnosis

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// seated makes the pod the replica db-3, whose claim from a template asks for seat-{ordinal}.
func seated(f *facts, v *volumeFacts) {
	f.pod.Name, f.pod.Labels = "db-3", map[string]string{appsv1.StatefulSetPodNameLabel: "db-3"}
	v.claim.Object.Annotations = map[string]string{v1alpha1.OptionListenerName: "seat-{ordinal}"}
	v.pv.Object.Spec.CSI.VolumeAttributes = map[string]string{v1alpha1.OptionListenerName: "seat-3"}
	l := v.listener.Object
	l.Name, l.OwnerReferences, l.Annotations = "seat-3", nil, nil
	claimCalled("listener-db-3")(f, v)
}

func claimCalled(name string) change {
	return func(f *facts, v *volumeFacts) {
		v.claimName, v.claim.Object.Name, v.PersistentVolumeClaim.ClaimName = name, name, name
		f.pod.Spec.Volumes = []corev1.Volume{v.Volume}
	}
}

func madeInline(_ *facts, v *volumeFacts) {
	source := corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{Driver: v1alpha1.DriverName, VolumeAttributes: v.claim.Object.Annotations}}
	*v = volumeFacts{Volume: corev1.Volume{Name: v.Name, VolumeSource: source}}
}

func noReplica(f *facts, _ *volumeFacts) { f.pod.Labels = nil }

func findTargetAgain(f *facts, v *volumeFacts) {
	v.listenerName, v.className = "", ""
	v.findTarget(f)
}

func TestWhyFillsInTheOrdinal(t *testing.T) {
	for name, row := range map[string]struct {
		changes []change
		want    string
	}{
		"bound":                    {nil, `from a claim, by name \(seat-\{ordinal\}\)(.*\n)+ +OK +listener/seat-3 `},
		"bound, to a viewer":       {[]change{unstarted, viewer}, `listener/seat-3 `},
		"claim without its seat":   {[]change{unprovisioned}, `Cause: Listener "seat-3" does not exist`},
		"inline without its seat":  {[]change{unstarted, madeInline}, `Cause: Listener "seat-3" does not exist`},
		"claim without an ordinal": {[]change{unprovisioned, noReplica}, `> +Broken +pvc/listener-db-3 +InvalidVolume(.*\n)+Cause: .* pod "db-3" has no ordinal\nFix: +run the pod in`},
		"inline without one":       {[]change{unstarted, madeInline, noReplica}, `> +Broken +volume listener +InvalidVolume(.*\n)+Cause: .* pod "db-3" has no ordinal`},
		"plain claim":              {[]change{unprovisioned, claimCalled("data")}, `Cause: .* claim "data" has no ordinal`},
	} {
		t.Run(name, func(t *testing.T) {
			changes := append(append([]change{seated}, row.changes...), findTargetAgain)
			assert.Regexp(t, row.want, printed(changes...))
			assert.Empty(t, diagnosed(changes...).Warnings)
		})
	}
}

func TestSecretOperatorDoesNotFillInTheOrdinal(t *testing.T) {
	withScope := func(scope string) change {
		return func(f *facts, v *volumeFacts) {
			withCertificate(f, v)
			f.pod.Spec.Volumes[0].Name = "tls"
			f.pod.Spec.Volumes[0].Ephemeral.VolumeClaimTemplate.Annotations = map[string]string{"secrets.stackable.tech/scope": scope}
		}
	}
	assert.Regexp(t, `will look for a Listener "seat-\{ordinal\}".* volume "tls"(.*\n)*.*add node to .* write "seat-3" in the claim`,
		printed(seated, findTargetAgain, withScope("pod,listener-volume=listener")))
	assert.Contains(t, printed(seated, madeInline, findTargetAgain, withScope("node,listener-volume=listener")), "only through a claim")
	for _, harmless := range []string{"listener-volume=listener,node", "pod", "listener-volume=other"} {
		assert.Empty(t, diagnosed(seated, findTargetAgain, withScope(harmless)).Warnings, harmless)
	}
}
