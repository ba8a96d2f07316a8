package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file finds the Listeners and pods that this version exposes less than they ask for, or than they are exposed now.
// It goes by the objects' specs and not by any status, so that it can be run before an upgrade or a takeover.

// workloads are the objects of all namespaces that decide what is exposed.
type workloads struct {
	installed *installation

	listeners  []v1alpha1.Listener             // only those that are checked
	publishers map[string][]*v1alpha1.Listener // of any class, by the key of an exposure.Stake
	services   map[types.NamespacedName]*corev1.Service
	claims     map[types.NamespacedName]*corev1.PersistentVolumeClaim
	pods       []corev1.Pod
}

// checkWorkloads returns a warning for each Listener and pod that is affected, or one result that says that none is.
// classNames limits it to the Listeners of those classes, unless it is empty.
func checkWorkloads(ctx context.Context, c client.Reader, installed *installation, classNames []string) []*result {
	w, err := gatherWorkloads(ctx, c, installed, classNames)
	switch {
	case meta.IsNoMatchError(err): // The cluster has never had a Listener.
		return nil
	case err != nil:
		return []*result{unreadable(kindWorkloads, err)}
	}
	if warnings := append(w.restrictedListeners(), w.podsThatLosePorts()...); len(warnings) > 0 {
		return warnings
	}
	return []*result{passed(kindWorkloads, "", "this version refuses no override, closes no Listener and takes no pod's port away")}
}

// gatherWorkloads makes four calls, however large the cluster is.
func gatherWorkloads(ctx context.Context, c client.Reader, installed *installation, classNames []string) (*workloads, error) {
	var listeners v1alpha1.ListenerList
	if err := cmp.Or(installed.classes.Err, c.List(ctx, &listeners)); err != nil {
		return nil, err
	}
	w := &workloads{installed: installed, publishers: map[string][]*v1alpha1.Listener{}}
	for _, l := range listeners.Items {
		for _, stake := range exposure.StakesOf(&l, l.Status) {
			w.publishers[stake.Key] = append(w.publishers[stake.Key], &l)
		}
		if l.DeletionTimestamp == nil && (len(classNames) == 0 || slices.Contains(classNames, exposure.ClassName(&l))) {
			w.listeners = append(w.listeners, l)
		}
	}
	if len(w.listeners) == 0 {
		return w, nil
	}
	var services corev1.ServiceList
	var claims corev1.PersistentVolumeClaimList
	var pods corev1.PodList
	if err := cmp.Or(c.List(ctx, &services), c.List(ctx, &claims), c.List(ctx, &pods)); err != nil {
		return nil, err
	}
	w.services, w.claims, w.pods = byKey(services.Items), byKey(claims.Items), pods.Items
	return w, nil
}

func byKey[T any, P kube.Pointer[T]](objects []T) map[types.NamespacedName]P {
	keyed := make(map[types.NamespacedName]P, len(objects))
	for i := range objects {
		keyed[client.ObjectKeyFromObject(P(&objects[i]))] = &objects[i]
	}
	return keyed
}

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
			return warn(diagnosis.ReasonClosed, exposure.Closed(l.Status, excess, cmp.Or(refusal, mistake)))
		}
	}
	switch conflict, mustClose := w.conflictOf(l, e); {
	case mustClose:
		return warn(diagnosis.ReasonClosed, exposure.Closed(l.Status, conflict, nil))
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

// podsThatLosePorts warns of each volume whose Listener has ports that the pod's successor will not get.
func (w *workloads) podsThatLosePorts() []*result {
	listeners := byKey(w.listeners)
	var warnings []*result
	for _, pod := range w.pods {
		for _, declared := range pod.Spec.Volumes {
			own := cmp.Or(volume.ClaimName(&pod, declared), volume.InlineListenerName(pod.Name, declared.Name))
			l := listeners[types.NamespacedName{Namespace: pod.Namespace, Name: own}]
			if l == nil || !podstate.HasMountLabel(&pod, l) || podstate.Finished(&pod) {
				continue
			}
			if r := w.judgePorts(&pod, declared, l); r != nil {
				warnings = append(warnings, r)
			}
		}
	}
	return warnings
}

func (w *workloads) judgePorts(pod *corev1.Pod, declared corev1.Volume, l *v1alpha1.Listener) *result {
	options, problem := w.optionsOf(pod, declared, l)
	lost := volume.Volume{Options: options, Listener: l.Name}.PortsToLose(pod, l)
	if problem != nil || len(lost) == 0 {
		return nil
	}
	return affected(explain.KindPod, pod, v1alpha1.ReasonPortsLeftOut,
		fmt.Sprintf("with this version, the pod's successor does not expose %s through the volume %q, because a port's container must mount the volume",
			portNames(lost, ", "), declared.Name),
		fmt.Sprintf("if clients need that, give the pod's template the annotation %s.%s: %q", declared.Name, v1alpha1.OptionPorts, portNames(l.Spec.Ports, ",")))
}

// optionsOf reads a volume's options without its PersistentVolume, whose class the volume's own Listener has too.
func (w *workloads) optionsOf(pod *corev1.Pod, declared corev1.Volume, l *v1alpha1.Listener) (volume.Options, *explain.Problem) {
	overrides := volume.OverridesOf(pod, declared.Name)
	if declared.CSI != nil {
		return overrides.Parse(declared.CSI.VolumeAttributes, explain.Volume(declared.Name))
	}
	claim := w.claims[types.NamespacedName{Namespace: l.Namespace, Name: volume.ClaimName(pod, declared)}]
	if claim == nil || !ownership.IsVolumesOwn(l) && !ownership.IsStrayListener(l) {
		return volume.Options{}, nil
	}
	return volume.ParseBoundOptions(claim, map[string]string{v1alpha1.OptionListenerClass: exposure.ClassName(l)}, overrides)
}

func portNames(ports []v1alpha1.ListenerPort, separator string) string {
	var names []string
	for _, port := range ports {
		names = append(names, port.Name)
	}
	return strings.Join(names, separator)
}
