// Package volume decides what should exist for a listener volume: its PersistentVolume, its Listener, and its pod's
// PodListeners.
//
// A volume "by class" names a ListenerClass, and gets a Listener of its own. A volume "by name" joins a Listener that
// already exists.
package volume

import (
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Volume is a listener volume that is ready to be given a Listener.
type Volume struct {
	Options

	Listener string                // the Listener's name
	Handle   string                // what kubelet calls the volume
	Labels   map[string]string     // for a Listener by class
	Owner    metav1.OwnerReference // of a Listener by class: the PersistentVolume, or the pod

	// Given holds what the pods of a volume by class have been told so far, by the pod's UID.
	Given map[types.UID]v1alpha1.PodListenersSpec
}

// ClassListener returns the Listener that a volume by class should have. pods are those that mount the volume:
// one, unless a plain claim is shared. inUse is the live Listener if one of the pods is already running on it.
func (v Volume) ClassListener(pods []*corev1.Pod, inUse *v1alpha1.Listener) (*manifest.Of[v1alpha1.ListenerSpec], *explain.Problem) {
	pods = slices.SortedFunc(slices.Values(pods), ownership.OlderFirst)
	annotations := map[string]string{v1alpha1.AnnotationPod: pods[0].Name}
	ordinal, hasOrdinal := ordinalOf(pods[0])
	if hasOrdinal {
		annotations[v1alpha1.AnnotationOrdinal] = strconv.Itoa(int(ordinal))
	}
	ports, problem := v.choosePorts(pods, inUse)
	if problem != nil {
		return nil, problem
	}
	place := v.placeOf(v1alpha1.OptionNodePorts)
	for _, name := range slices.Sorted(maps.Keys(v.nodePorts)) {
		fixed, i := v.nodePorts[name], portlist.Index(ports, name)
		switch {
		case i < 0:
			return nil, invalid(place, "%s names the port %.80q, and the volume exposes %s", v1alpha1.OptionNodePorts, name, portlist.Names(ports)).
				WithFix("correct the name, or expose that port: mount the volume in its container, or name it in %s", v1alpha1.OptionPorts)
		case fixed.plusOrdinal && !hasOrdinal:
			return nil, invalid(place, "%s adds the ordinal to port %q, and the pod is not in a StatefulSet or an Indexed Job", v1alpha1.OptionNodePorts, name).WithFix("give a plain number")
		case fixed.plusOrdinal:
			fixed.number += ordinal
		}
		ports[i].NodePort = &fixed.number
	}
	m := &manifest.Of[v1alpha1.ListenerSpec]{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Listener"},
		Spec:     v1alpha1.ListenerSpec{ClassName: v.Class, Ports: ports, SamePort: v.samePort, SourceRanges: v.sourceRanges, PublishNotReadyAddresses: new(true)},
	}
	m.Metadata.WithName(v.Listener).WithNamespace(pods[0].Namespace).WithLabels(ownership.Inheritable(v.Labels)).WithAnnotations(annotations).
		WithOwnerReferences(metav1ac.OwnerReference().
			WithAPIVersion(v.Owner.APIVersion).WithKind(v.Owner.Kind).WithName(v.Owner.Name).WithUID(v.Owner.UID))
	return m, nil
}
