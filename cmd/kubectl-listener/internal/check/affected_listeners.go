package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const applyCRDs = "`kubectl apply --server-side --force-conflicts -f install.yaml --selector " + kube.LabelComponent + "=crd`"

// restrictedListeners warns of each Listener that this version closes, or whose overrides or endpoint it refuses.
func (w *workloads) restrictedListeners() []*result {
	allowed, err := strconv.ParseBool(w.installed.controllerFlag("allow-object-overrides"))
	settings := exposure.Settings{AllowObjectOverrides: allowed || err != nil}
	classes := byKey(w.installed.classes.Object.Items)
	var warnings []*result
	for _, l := range w.listeners {
		if class := classes[types.NamespacedName{Name: exposure.ClassName(&l)}]; class != nil {
			warnings = append(warnings, w.judgeListener(&l, class, settings))
		}
	}
	return slices.DeleteFunc(warnings, func(r *result) bool { return r == nil })
}

func (w *workloads) judgeListener(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, settings exposure.Settings) *result {
	warn := func(reason string, problem *explain.Problem) *result {
		return affected(explain.KindListener, l, reason, "with this version, "+problem.Cause, problem.Fix)
	}
	limits := exposure.LimitsOf(l, class, settings)
	refusal := limits.Refusal().WithFix("remove that override, or use another class. %s", w.howToAllowOverrides(class))
	e, mistake := exposure.New(l, class, settings)
	for _, service := range w.servicesOf(l) {
		tightened := service.DeepCopy()
		limits.Tighten(tightened)
		if excess := limits.Judge(tightened); excess != nil {
			return warn(diagnosis.ReasonClosed, exposure.Closed(excess, cmp.Or(refusal, mistake)))
		}
	}
	switch conflict, mustClose := w.conflictOf(l, e); {
	case mustClose:
		return warn(diagnosis.ReasonClosed, exposure.Closed(conflict, nil))
	case conflict != nil:
		return warn(conflict.Reason, conflict)
	case refusal != nil:
		return warn(refusal.Reason, refusal.In("the Listener is not ready, and what its class forbids is undone"))
	}
	return nil
}

// conflictOf explains an endpoint that the Listener must give up to an older one. e may be nil.
func (w *workloads) conflictOf(l *v1alpha1.Listener, e *exposure.Exposure) (conflict *explain.Problem, mustClose bool) {
	if e == nil || !e.MakesUpEndpoints() {
		return nil, false
	}
	for _, stake := range exposure.StakesOf(l, l.Status) {
		if stake.IsTaken(w.publishers[stake.Key]) {
			return e.Conflict(stake)
		}
	}
	return nil, false
}

// servicesOf returns the Services that lead to a Listener's pods: its own, and that of its shared load balancer.
func (w *workloads) servicesOf(l *v1alpha1.Listener) []*corev1.Service {
	var services []*corev1.Service
	own := w.services[types.NamespacedName{Namespace: l.Namespace, Name: v1alpha1.ServiceName(l.Name)}]
	if own != nil && ownership.IsChildOf(l, explain.KindService, own) {
		services = append(services, own)
	}
	if shared := l.Status.SharedLoadBalancer; shared != nil {
		if balancer := w.services[types.NamespacedName{Namespace: l.Namespace, Name: shared.ServiceName}]; balancer != nil {
			services = append(services, balancer)
		}
	}
	return services
}

// howToAllowOverrides gives the order in which a class gets allowOverrides before this version's controller starts. An
// older CRD drops the field.
func (w *workloads) howToAllowOverrides(class *v1alpha1.ListenerClass) string {
	how := fmt.Sprintf("To allow it, run `kubectl patch listenerclass %s --type=merge --patch '{\"spec\":{\"allowOverrides\":\"Any\"}}'`", class.Name)
	if class.Labels[v1alpha1.LabelDeclared] != "" {
		how += ", and set the same in the Helm value listenerClasses"
	}
	if w.installed.isAbsent() {
		return how + ". Do that after you have removed the old operator and run " + applyCRDs + ", and before you install the rest"
	}
	return how + ". If you have yet to upgrade, do that after " + applyCRDs + ", and before you upgrade the rest"
}
