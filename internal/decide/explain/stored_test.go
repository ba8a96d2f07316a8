package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Its words are those that a reader of messages would trip over.
var awkward = Broken("WaitingForAMiracle", Service("web"), `volume "x": a; b. If this lasts, c`).WithFix("d; e")

func listenerWith(p *Problem) *v1alpha1.Listener {
	return &v1alpha1.Listener{Status: v1alpha1.ListenerStatus{
		Problem: p.ForListener(), Conditions: []metav1.Condition{Condition(p, "", 1, metav1.Time{})},
	}}
}

func TestStoredProblemsComeBackWhateverTheirWords(t *testing.T) {
	assert.Equal(t, awkward, FromListener(listenerWith(awkward)))
	assert.Nil(t, FromListener(listenerWith(nil)))

	onPod := awkward.OfListener("web").OfVolume("rpc")
	status := v1alpha1.PodListenersStatus{Problem: onPod.ForPod(), Conditions: []metav1.Condition{Condition(onPod, "", 1, metav1.Time{})}}
	assert.Equal(t, onPod, FromPodListeners(&v1alpha1.PodListeners{Status: status}))

	event := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Annotations: awkward.EventAnnotations()}, Reason: awkward.Reason, Message: awkward.Message()}
	assert.Equal(t, awkward, FromEvent(event))

	l := &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Status: v1alpha1.ListenerStatus{Warnings: []v1alpha1.Warning{awkward.AsWarning()}}}
	assert.Equal(t, []*Problem{awkward.At(Listener("web"))}, FromWarnings(l))
}

func TestMessage(t *testing.T) {
	p := Waiting("Reason", Pod("web"), "cause %d", 1).In("field").WithFix("fix %d", 2).OfListener("l").OfVolume("v").WithRemark("Remark")
	assert.Equal(t, `volume "v": Listener "l": field: cause 1; fix 2. Remark`, p.Message())

	long := Broken("Reason", Pod("web"), "%s", strings.Repeat("x", 1<<20)).WithFix("mend it").Message()
	assert.Less(t, len(long), 4000)
	assert.True(t, strings.HasSuffix(long, "; mend it"), "a long cause must not push the fix out")
}

// The controller at commit 658c2cc stored only a reason and a message.
func TestProblemWithoutDataKeepsItsReasonAndMessage(t *testing.T) {
	const message = `volume "rpc": a cause; a fix`
	for reason, needsPerson := range map[string]bool{"NameConflict": true, "WaitingForLoadBalancer": false, "PodTerminating": false} {
		want := &Problem{Reason: reason, Cause: message, NeedsPerson: needsPerson}
		conditions := []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message}}
		assert.Equal(t, want, FromEvent(&corev1.Event{Reason: reason, Message: message}))
		assert.Equal(t, want, FromPodListeners(&v1alpha1.PodListeners{Status: v1alpha1.PodListenersStatus{Conditions: conditions}}))

		l := &v1alpha1.Listener{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Status: v1alpha1.ListenerStatus{Conditions: conditions}}
		assert.Equal(t, want.At(Listener("web")), FromListener(l))
		l.Status.Problem = awkward.ForListener()
		assert.Equal(t, want.At(Listener("web")), FromListener(l), "the data is about another reason, so the condition counts")

		l.Status.Warnings = []v1alpha1.Warning{{Reason: reason, Message: message}}
		assert.Equal(t, []*Problem{Broken(reason, Listener("web"), message)}, FromWarnings(l))
	}
}
