package lookup

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Expose checks a Listener against its class.
func (r *Lookup) Expose(l *v1alpha1.Listener) (*exposure.Exposure, *explain.Problem) {
	name := exposure.ClassName(l)
	class, problem := r.store.Class(l.Namespace, name)
	switch {
	case problem == nil:
		return exposure.New(l, class, r.Settings)
	case problem.Reason == v1alpha1.ReasonClassNotFound && slices.ContainsFunc(r.Presets, func(preset v1alpha1.ListenerClass) bool { return preset.Name == name }):
		return nil, explain.Broken(problem.Reason, problem.Object,
			"ListenerClass %q does not exist, and the preset of that name is not made while it would change a Listener's Service or address", name).
			WithFix("create the class as it was")
	}
	return nil, problem
}

// Observe returns a Listener's Service, which may be nil. If clients connect to the nodes, it adds the pods that the
// Service serves, their nodes, the nodes of the Listener's pinned volumes, and the pods that are about to start.
func (r *Lookup) Observe(l *v1alpha1.Listener, e *exposure.Exposure, service *corev1.Service) exposure.Observed {
	observed := exposure.Observed{Service: service}
	if service == nil || !e.Way().OnNodes {
		return observed
	}
	observed.Nodes = r.pinnedNodesOf(l)
	// The order is fixed, so that the status does not take turns in reporting the problems of several pods.
	for _, pod := range slices.SortedFunc(slices.Values(r.store.PodsNaming(l)), store.CompareNames) {
		node := r.store.Nodes.Get("", pod.Spec.NodeName)
		if node == nil {
			continue
		}
		serves, joined := exposure.Serves(service, pod), podstate.HasMountLabel(pod, l) && pod.DeletionTimestamp == nil && !podstate.Finished(pod)
		if serves {
			observed.Pods = append(observed.Pods, pod)
		} else if joined && podstate.Waiting(pod) {
			observed.Starting = append(observed.Starting, exposure.Placement{Pod: pod, Node: node})
		}
		if serves || joined && ownership.OwnedBy(l, pod.UID) { // An inline volume ends with its pod, so it is as good as pinned.
			observed.Nodes = append(observed.Nodes, node)
		}
	}
	return observed
}

// ServiceOf returns the Service that a Listener owns, unless it is on its way out.
func (r *Lookup) ServiceOf(ctx context.Context, l *v1alpha1.Listener) (*corev1.Service, error) {
	service, err := r.store.Services.Fetch(ctx, l.Namespace, v1alpha1.ServiceName(l.Name))
	if service == nil {
		return nil, err
	}
	if standing, _ := ownership.JudgeChild(l, explain.KindService, service); standing != ownership.Own {
		return nil, nil
	}
	return service, nil
}

// EntriesOf returns what the running pods of a Listener, or of an earlier one of its name, have been told.
func (r *Lookup) EntriesOf(l *v1alpha1.Listener) []v1alpha1.PodListener {
	var entries []v1alpha1.PodListener
	for _, pod := range r.store.PodsNaming(l) {
		podListeners := r.store.PodListeners.Get(pod.Namespace, v1alpha1.PodListenersName(pod.UID))
		if podListeners == nil || podstate.Finished(pod) {
			continue
		}
		for _, entry := range podListeners.Spec.Listeners {
			if entry.ListenerName == l.Name {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}

// EntryOf returns the addresses that a Listener has for a pod, or nil. previous is the entry that the pod has, if any.
func (r *Lookup) EntryOf(ctx context.Context, result *loop.Result, pod *corev1.Pod, l *v1alpha1.Listener, previous v1alpha1.PodListener) (*v1alpha1.PodListener, *explain.Problem, error) {
	e, problem := r.Expose(l)
	if stored := exposure.Readiness(l); problem != nil && stored != nil && stored.Reason == problem.Reason {
		problem = stored // It also tells whether the Listener is closed.
	}
	if problem != nil {
		return nil, problem, nil
	}
	service, err := r.ServiceOf(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	at := exposure.Placement{Pod: pod, Node: r.store.Nodes.Get("", pod.Spec.NodeName)}
	entry, problem := e.Entry(service, at)
	if entry == nil {
		return nil, problem, nil
	}
	names := e.NewNamesOfEntry(*entry, previous)
	if problem := e.CheckNames(names, r.Names(result, names), at); problem != nil {
		return nil, problem, nil
	}
	if class := r.store.ClassOf(l); class != nil {
		volume.Renumber(entry, pod, l, class)
	}
	return entry, nil, nil
}

// IsUnclaimed reports whether a Service was made for a Listener, and has neither an owner nor a Listener to adopt it.
func (r *Lookup) IsUnclaimed(service *corev1.Service) bool {
	return ownership.IsStrayChild(service) && len(r.store.ListenersNamedLike(service)) == 0
}

// ListenerAndPods returns a Listener and the pods that mount it, or are waiting to.
func (r *Lookup) ListenerAndPods(key loop.Key) []client.Object {
	l := r.store.Listeners.Get(key.Namespace, key.Name)
	if l == nil {
		return nil
	}
	return append(store.Objects(r.store.PodsOfListeners(l)...), l)
}
