package controller

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// join finds or makes the Listener of each mount, labels the pod for them, and only then works out their content.
func (r *podReconciler) join(ctx context.Context, pod *corev1.Pod, live *v1alpha1.PodListeners, mounts []*mount) error {
	for _, m := range mounts {
		m.previous, m.previousExtras = live.Spec.Listeners[m.name], live.Spec.Extras[m.name]
		if m.volume == nil || m.volume.OnlyReads() {
			continue
		}
		m.volume.Given = map[types.UID]v1alpha1.PodListenersSpec{pod.UID: live.Spec}
		if err := r.findListener(ctx, pod, m); err != nil {
			return err
		}
	}
	labelProblem, err := asProblem(r.label(ctx, pod, mounts))
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if m.listener != nil && labelProblem != nil {
			m.problem = labelProblem
		} else if m.listener != nil {
			if err := r.findEntry(ctx, pod, m); err != nil {
				return err
			}
		}
	}
	return r.findExtras(ctx, pod, mounts)
}

func (r *podReconciler) findListener(ctx context.Context, pod *corev1.Pod, m *mount) error {
	l, err := fetch[v1alpha1.Listener](ctx, r, pod.Namespace, m.volume.Listener)
	switch byName := m.volume.Class == ""; {
	case err != nil:
		return err
	case l != nil && l.DeletionTimestamp != nil:
		m.problem = ownership.ListenerEnding(l)
	case byName && l == nil:
		m.problem = volume.ListenerNotFound(pod.Namespace, m.volume.Listener)
	case byName, m.host != "" && l != nil && ownership.BelongsTo(l, m.volume.Owner.UID):
		m.listener = l
	case m.host != "":
		m.problem = volume.HostAwaited(m.claim.Name, m.host)
	case l == nil:
		return r.applyListener(ctx, pod, m, &v1alpha1.Listener{})
	default:
		return r.takeOverListener(ctx, pod, m, l)
	}
	return nil
}

// takeOverListener handles an existing Listener whose name a volume needs for its own Listener. It uses the Listener if
// it is the volume's or can be adopted, replaces it if its owner is gone, and otherwise reports a conflict.
func (r *podReconciler) takeOverListener(ctx context.Context, pod *corev1.Pod, m *mount, l *v1alpha1.Listener) error {
	switch standing := ownership.JudgeListener(l, m.volume.Owner.UID, m.holder()); {
	case standing == ownership.Own, standing == ownership.Stray && r.store.useOf(l) != useOngoing:
		return r.applyListener(ctx, pod, m, l)
	case standing == ownership.Inherited && r.store.abandoned(l):
		// A StatefulSet reuses a pod's name at once, and the garbage collector may take seconds to delete the old
		// Listener. But one that is not older than the pod may be that of the pod's successor, which our cache lacks.
		if !l.CreationTimestamp.Before(&pod.CreationTimestamp) {
			if found, err := r.volumeExists(ctx, l); found || err != nil {
				m.problem = ownership.ListenerTaken(l)
				return err
			}
		}
		reason := fmt.Sprintf("the pod or claim that it was made for is gone, and pod %q needs its name", pod.Name)
		if err := r.remove(ctx, explain.KindListener, l, reason); err != nil {
			return err
		}
		return r.applyListener(ctx, pod, m, &v1alpha1.Listener{})
	}
	m.problem = ownership.ListenerTaken(l)
	return nil
}

func (r *podReconciler) applyListener(ctx context.Context, pod *corev1.Pod, m *mount, l *v1alpha1.Listener) error {
	pods := []*corev1.Pod{pod}
	if m.claim != nil {
		pods = append(pods, slices.DeleteFunc(r.store.podsBehind(m.claim), func(p *corev1.Pod) bool { return p.Name == pod.Name })...)
	}
	for _, other := range pods[1:] {
		if told := r.store.podListeners.get(pod.Namespace, v1alpha1.PodListenersName(other.UID)); told != nil {
			m.volume.Given[other.UID] = told.Spec
		}
	}
	var inUse *v1alpha1.Listener // the Listener whose ports running pods have been given
	switch hasAddress := len(m.previous.IngressAddresses) > 0; {
	case l.UID != "" && (hasAddress || slices.ContainsFunc(pods, podstate.Started)):
		inUse = l
	case hasAddress:
		inUse = listenerFromEntry(m.previous, r.store.classes.get("", m.volume.Class))
	}
	want, problem := m.volume.ClassListener(pods, inUse)
	if problem != nil {
		m.problem = problem
		return nil
	}
	want.Metadata.WithAnnotations(map[string]string{v1alpha1.AnnotationMadeFor: m.volume.Listener + "/" + string(m.holder())})
	if driver := r.store.drivers.get("", v1alpha1.DriverName); driver != nil && driver.DeletionTimestamp == nil {
		anchor := ownership.Anchor(driver.UID)
		want.Metadata.WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion(anchor.APIVersion).WithKind(anchor.Kind).WithName(anchor.Name).WithUID(anchor.UID))
	}
	neededBy := fmt.Sprintf("volume %q of pod %q", m.name, pod.Name)
	existed := l.UID != ""
	overridden, err := r.apply(ctx, applyRequest{manifest: want, object: l, neededBy: neededBy, manager: v1alpha1.VolumeFieldManager})
	if err == nil && !existed {
		ignoreEcho(ctx, l) // The Listener's first status will wake the pod.
	}
	m.warnings.add(overridden.warning())
	if m.problem, err = asProblem(err); m.problem == nil {
		m.listener = l
	}
	return err
}

// listenerFromEntry rebuilds the ports of a deleted Listener from the entry that it gave a pod. With same-port, an entry
// from a node or from a shared load balancer does not show the Listener's own port numbers. So for those, only the ports'
// names are rebuilt. class may be nil.
func listenerFromEntry(entry v1alpha1.PodListener, class *v1alpha1.ListenerClass) *v1alpha1.Listener {
	l := &v1alpha1.Listener{}
	for name, number := range entry.BindPorts {
		if entry.Scope == v1alpha1.ScopeNode || class != nil && exposure.WayOf(class).Shared {
			number = 0
		}
		l.Spec.Ports = append(l.Spec.Ports, v1alpha1.ListenerPort{Name: name, Port: number})
	}
	return l
}

func (r *podReconciler) findEntry(ctx context.Context, pod *corev1.Pod, m *mount) error {
	entry, problem, err := r.entryOf(ctx, pod, m.listener, m.previous)
	m.problem = problem.OfListener(m.listener.Name)
	if entry != nil {
		entry.VolumeHandle = m.volume.Handle
		m.volume.HideKeptPorts(entry, pod, m.listener)
		m.entry = new(volume.NextEntry(m.previous, *entry, r.store.readerOf(pod, m, entry.BootID)))
	}
	return err
}

// entryOf returns the addresses that a Listener has for a pod, or nil. previous is the entry that the pod has, if any.
func (r *reconciler) entryOf(ctx context.Context, pod *corev1.Pod, l *v1alpha1.Listener, previous v1alpha1.PodListener) (*v1alpha1.PodListener, *explain.Problem, error) {
	e, problem := r.expose(l)
	if stored := exposure.Readiness(l); problem != nil && stored != nil && stored.Reason == problem.Reason {
		problem = stored // It also tells whether the Listener is closed.
	}
	if problem != nil {
		return nil, problem, nil
	}
	service, err := r.serviceOf(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	at := exposure.Placement{Pod: pod, Node: r.store.nodes.get("", pod.Spec.NodeName)}
	entry, problem := e.Entry(service, at)
	if entry == nil {
		return nil, problem, nil
	}
	names := e.NewNamesOfEntry(*entry, previous)
	if problem := e.CheckNames(names, r.lookUp(ctx, names), at); problem != nil {
		return nil, problem, nil
	}
	if class := r.store.classes.get("", exposure.ClassName(l)); class != nil {
		volume.Renumber(entry, pod, l, class)
	}
	return entry, nil, nil
}
