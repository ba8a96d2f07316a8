package pod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/certificate"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// join finds or makes the Listener of each mount, labels the pod for them, and only then works out their content.
func (r *reconciler) join(ctx context.Context, result *loop.Result, requests *certificate.Requests, pod *corev1.Pod, live *v1alpha1.PodListeners, mounts []*mount) error {
	for _, m := range mounts {
		m.recall(live.Spec)
		if m.volume == nil || m.volume.OnlyReads() {
			continue
		}
		m.volume.Given = map[types.UID]v1alpha1.PodListenersSpec{pod.UID: live.Spec}
		if err := r.findListener(ctx, result, pod, m); err != nil {
			return err
		}
	}
	for _, m := range mounts {
		if err := r.holdRanges(ctx, result, pod, m); err != nil {
			return err
		}
	}
	labelProblem, err := write.AsProblem(r.label(ctx, result, pod, mounts))
	if err != nil {
		return err
	}
	for _, m := range mounts {
		if m.listener != nil && labelProblem != nil {
			m.problem = labelProblem
		} else if m.listener != nil {
			if err := r.findEntry(ctx, result, pod, m); err != nil {
				return err
			}
		}
		if err := r.certify(ctx, requests, pod, m); err != nil {
			return err
		}
	}
	return r.findExtras(ctx, result, pod, mounts)
}

func (r *reconciler) findListener(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount) error {
	l, err := r.store.Listeners.Fetch(ctx, pod.Namespace, m.volume.Listener)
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
		return r.applyListener(ctx, result, pod, m, &v1alpha1.Listener{})
	default:
		return r.takeOverListener(ctx, result, pod, m, l)
	}
	return nil
}

// takeOverListener handles an existing Listener whose name a volume needs for its own Listener. It uses the Listener if
// it is the volume's or can be adopted, replaces it if its owner is gone, and otherwise reports a conflict.
func (r *reconciler) takeOverListener(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount, l *v1alpha1.Listener) error {
	switch standing := ownership.JudgeListener(l, m.volume.Owner.UID, m.holder()); {
	case standing == ownership.Own, standing == ownership.Stray && r.lookup.UseOf(l) != lookup.UseOngoing:
		return r.applyListener(ctx, result, pod, m, l)
	case standing == ownership.Inherited && r.lookup.Abandoned(l):
		// A StatefulSet reuses a pod's name at once, and the garbage collector may take seconds to delete the old
		// Listener. But one that is not older than the pod may be that of the pod's successor, which our cache lacks.
		if !l.CreationTimestamp.Before(&pod.CreationTimestamp) {
			if found, err := r.lookup.VolumeExists(ctx, l); found || err != nil {
				m.problem = ownership.ListenerTaken(l)
				return err
			}
		}
		reason := fmt.Sprintf("the pod or claim that it was made for is gone, and pod %q needs its name", pod.Name)
		if err := r.write.Remove(ctx, result, l, reason); err != nil {
			return err
		}
		return r.applyListener(ctx, result, pod, m, &v1alpha1.Listener{})
	}
	m.problem = ownership.ListenerTaken(l)
	return nil
}

func (r *reconciler) applyListener(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount, l *v1alpha1.Listener) error {
	pods := []*corev1.Pod{pod}
	if m.claim != nil {
		pods = append(pods, slices.DeleteFunc(r.store.PodsBehind(m.claim), func(p *corev1.Pod) bool { return p.Name == pod.Name })...)
	}
	for _, other := range pods[1:] {
		if told := r.store.PodListeners.Get(pod.Namespace, v1alpha1.PodListenersName(other.UID)); told != nil {
			m.volume.Given[other.UID] = told.Spec
		}
	}
	var inUse *v1alpha1.Listener // the Listener whose ports running pods have been given
	switch hasAddress := len(m.previous.IngressAddresses) > 0; {
	case l.UID != "" && (hasAddress || slices.ContainsFunc(pods, podstate.Started)):
		inUse = l
	case hasAddress:
		inUse = listenerFromEntry(m.previous, r.store.Classes.Get("", m.volume.Class))
	}
	want, problem := m.volume.ClassListener(pods, inUse)
	if problem != nil {
		m.problem = problem
		return nil
	}
	want.Metadata.WithAnnotations(map[string]string{v1alpha1.AnnotationMadeFor: m.volume.Listener + "/" + string(m.holder())})
	if driver := r.store.Driver(); driver != nil && driver.DeletionTimestamp == nil {
		anchor := ownership.Anchor(driver.UID)
		want.Metadata.WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion(anchor.APIVersion).WithKind(anchor.Kind).WithName(anchor.Name).WithUID(anchor.UID))
	}
	neededBy := fmt.Sprintf("volume %q of pod %q", m.name, pod.Name)
	overridden, err := r.write.Apply(ctx, result, write.ApplyRequest{Manifest: want, Object: l, NeededBy: neededBy, Manager: v1alpha1.VolumeFieldManager})
	m.warnings.Add(overridden.Warning())
	if m.problem, err = write.AsProblem(err); m.problem == nil {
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

func (r *reconciler) findEntry(ctx context.Context, result *loop.Result, pod *corev1.Pod, m *mount) error {
	entry, problem, err := r.lookup.EntryOf(ctx, result, pod, m.listener, m.previous)
	m.problem = problem.OfListener(m.listener.Name)
	if entry != nil {
		entry.VolumeHandle = m.volume.Handle
		m.volume.HideKeptPorts(entry, pod, m.listener)
		m.entry = new(volume.NextEntry(m.previous, *entry, r.readerOf(pod, m, entry.BootID)))
	}
	return err
}
