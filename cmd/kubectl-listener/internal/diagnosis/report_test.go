package diagnosis

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
)

// reworded stands for a future controller: the condition's message is in no form that we know.
func reworded(p *explain.Problem) []metav1.Condition {
	return kubetest.NotReady(p.Reason, "Etwas stimmt nicht; bitte prüfen. If this lasts, look")
}

func listenerReports(p *explain.Problem) change {
	return func(_ *facts, v *volumeFacts) {
		v.listener.Object.Status.Conditions, v.listener.Object.Status.Problem = reworded(p), p.ForListener()
	}
}

func podReports(p *explain.Problem) change {
	return func(f *facts, _ *volumeFacts) {
		f.podListeners.Object.Status.Conditions, f.podListeners.Object.Status.Problem = reworded(p), p.ForPod()
	}
}

func podEvent(p *explain.Problem) change {
	return func(f *facts, _ *volumeFacts) {
		f.events = []corev1.Event{{ObjectMeta: metav1.ObjectMeta{Annotations: p.EventAnnotations()}, Reason: p.Reason, Message: "Abgelehnt"}}
	}
}

func TestReportsAreReadAsData(t *testing.T) {
	const cause, fix = "one; two", "three; four"
	broken := func(reason string, object explain.Object) *explain.Problem {
		return explain.Broken(reason, object, cause).WithFix(fix)
	}
	for want, report := range map[string]change{
		"Broken Service WriteRefused":                listenerReports(broken("WriteRefused", explain.Service("web"))),
		"Broken ListenerClass InvalidOverrides":      listenerReports(broken("InvalidOverrides", explain.Class("pinned"))),
		"Broken Service WaitingForAPerson":           listenerReports(broken("WaitingForAPerson", explain.Service("web"))),
		"Waiting Service Thinking":                   listenerReports(explain.Waiting("Thinking", explain.Service("web"), cause).WithFix(fix)),
		"Broken Listener InvalidAddress":             podReports(broken("InvalidAddress", explain.Node("n1")).OfListener("web").OfVolume("listener")),
		"Broken Listener InvalidPorts":               podReports(broken("InvalidPorts", explain.Pod("web")).OfListener("web").OfVolume("listener")),
		"Broken PersistentVolumeClaim InvalidVolume": podReports(broken("InvalidVolume", explain.Claim("web")).OfVolume("listener")),
		"Broken PodListeners WriteRefused":           podEvent(broken("WriteRefused", explain.Object{Kind: explain.KindPodListeners, Name: "pod-p1"})),
	} {
		got := diagnosed(unstarted, report).Cause
		require.NotNil(t, got, want)
		assert.Equal(t, want, string(got.State)+" "+got.Kind+" "+got.Reason)
		assert.Equal(t, cause+" | "+fix, got.Message+" | "+got.Fix, want)
	}
}

func TestReportsThatDoNotApply(t *testing.T) {
	refused := explain.Broken("WriteRefused", explain.Service("web"), "denied")
	assert.Nil(t, diagnosed(podReports(refused.OfVolume("other"))).Cause, "it is about another volume")
	assert.Nil(t, diagnosed(podReports(refused.OfListener("web").OfVolume("listener"))).Cause, "the Listener has recovered since")
	assert.Equal(t, exposure.ReasonNotReconciled, diagnosed(unstarted, podEvent(refused)).Cause.Reason, "another write was refused")
}

func TestRefusalFromBeforeAnObjectExistedIsIgnored(t *testing.T) {
	for kind, name := range map[string]string{explain.KindListener: "web", explain.KindPodListeners: "pod-p1"} {
		refused := podEvent(explain.Broken("WriteRefused", explain.Object{Kind: kind, Name: name}, "denied"))
		for want, afterCreation := range map[string]time.Duration{exposure.ReasonNotReconciled: -time.Second, "WriteRefused": 0} {
			cause := diagnosed(unstarted, refused, func(f *facts, v *volumeFacts) {
				f.events[0].LastTimestamp.Time = f.Now.Add(afterCreation)
				f.podListeners.Object.CreationTimestamp.Time, v.listener.Object.CreationTimestamp.Time = f.Now, f.Now
				if kind == explain.KindListener {
					v.listener.Object.Generation++
				}
			}).Cause
			assert.Equal(t, kind+" "+want, cause.Kind+" "+cause.Reason)
		}
	}
}
