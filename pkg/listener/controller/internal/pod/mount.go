package pod

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// mount is one listener volume of a pod. A reconcile fills in its fields from top to bottom, as far as it can. If a
// mount ends up with neither content nor a problem, another step is under way, and its event will trigger the next
// reconcile.
type mount struct {
	name         string
	listenerName string                        // known even if the options have a fault
	claim        *corev1.PersistentVolumeClaim // nil if inline
	host         string                        // if the pod is only a guest of the claim, the pod that it leads to
	sourceRanges []string                      // known even if the options have a fault
	volume       *volume.Volume

	// What the pod has been told so far, if anything.
	previous       v1alpha1.PodListener
	previousExtras v1alpha1.VolumeExtras

	certificate *v1alpha1.VolumeCertificate // the one that the pod has been told of, and then the one to follow it

	listener *v1alpha1.Listener
	leaves   []string              // the mount labels that the pod must lose, though it has no other Listener
	entry    *v1alpha1.PodListener // the pod's current addresses
	content  *content

	problem  *explain.Problem
	warnings explain.Warnings
}

// content is all that a volume should hold.
type content struct {
	entry  *v1alpha1.PodListener  // nil if the volume only reads a group
	extras *v1alpha1.VolumeExtras // nil if it has none
}

// isCurrent reports whether the volume has content, with the current addresses if it has a Listener.
func (m *mount) isCurrent() bool {
	return m.content != nil && (m.entry != nil || m.volume.OnlyReads())
}

// wasGiven reports whether the pod has been given this volume's files before.
func (m *mount) wasGiven() bool {
	return len(m.previous.IngressAddresses) > 0 || m.previousExtras.VolumeHandle != ""
}

// recall notes what the pod has been told so far.
func (m *mount) recall(told v1alpha1.PodListenersSpec) {
	m.previous, m.previousExtras = told.Listeners[m.name], told.Extras[m.name]
	if c, has := told.Certificates[m.name]; has {
		m.certificate = &c
	}
	if m.volume != nil && m.wasGiven() {
		m.warnings.Add(m.volume.AsStarted(m.certificate != nil, m.previousExtras)...)
	}
}

// mountsOf finds a pod's listener volumes.
func (r *reconciler) mountsOf(ctx context.Context, pod *corev1.Pod) ([]*mount, error) {
	var mounts []*mount
	for _, v := range pod.Spec.Volumes {
		m := &mount{name: v.Name, claim: r.store.Claims.Get(pod.Namespace, volume.ClaimName(pod, v))}
		switch {
		case volume.IsInline(v):
			_, joins := volume.Target(volume.OwnAttributes(pod, v))
			m.listenerName = cmp.Or(volume.NameForPod(joins, pod), volume.InlineListenerName(pod.Name, v.Name))
			m.warnings = warning.MistypedOptions(v.CSI.VolumeAttributes, explain.Volume(v.Name))
			m.warnings.Add(warning.OfInjected(pod, v.Name, v.CSI.VolumeAttributes)...)
			m.volume, m.problem = inlineVolume(pod, v, m.listenerName)
		case v.Ephemeral != nil && (m.claim == nil || !metav1.IsControlledBy(m.claim, pod)):
			// Kubernetes has not made this pod's claim yet. A claim of that name may be left from an earlier pod.
			if !r.store.IsOurStorageClass(v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName) {
				continue
			}
			if m.claim != nil {
				m.problem = volume.OrphanedClaim(m.claim)
			}
		case r.store.IsListenerClaim(m.claim):
			if err := r.followClaim(ctx, pod, m); err != nil {
				return nil, err
			}
		default:
			continue
		}
		m.sourceRanges = volume.SourceRangesOf(r.store.AttributesOf(pod, v))
		mounts = append(mounts, m)
	}
	checkAgainstPod(pod, mounts)
	return mounts, nil
}

// checkAgainstPod refuses the volumes whose options do not fit the rest of their pod.
func checkAgainstPod(pod *corev1.Pod, mounts []*mount) {
	certificates := 0
	for _, m := range mounts {
		if m.volume == nil {
			continue
		}
		m.problem = cmp.Or(m.volume.CheckContainers(pod, m.name, m.host != ""), m.ignoredRestriction(pod, names(mounts)))
		if m.volume.TLS {
			if certificates++; certificates > volume.MaxCertificates {
				m.problem = m.volume.TooManyCertificates()
			}
		}
		if m.problem != nil {
			m.volume = nil
		}
	}
}

func (m *mount) ignoredRestriction(pod *corev1.Pod, volumes []string) *explain.Problem {
	if m.claim != nil {
		return warning.IgnoredRestriction(pod, volumes, m.claim.Annotations, explain.Claim(m.claim.Name))
	}
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == m.name })
	return warning.IgnoredRestriction(pod, volumes, pod.Spec.Volumes[i].CSI.VolumeAttributes, explain.Volume(m.name))
}

func names(mounts []*mount) []string {
	var names []string
	for _, m := range mounts {
		names = append(names, m.name)
	}
	return names
}

func inlineVolume(pod *corev1.Pod, v corev1.Volume, listenerName string) (*volume.Volume, *explain.Problem) {
	options, problem := volume.OverridesOf(pod, v.Name).Parse(v.CSI.VolumeAttributes, explain.Volume(v.Name))
	if problem == nil {
		options, problem = options.ForPod(pod)
	}
	if problem != nil {
		return nil, problem
	}
	labels := maps.Clone(pod.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.MountLabelPrefix) })
	return &volume.Volume{
		Options:  options,
		Listener: listenerName,
		Handle:   fmt.Sprintf("csi-%x", sha256.Sum256([]byte(string(pod.UID)+v.Name))), // as kubelet derives it
		Labels:   labels,
		Owner:    ownership.PodReference(pod),
	}, nil
}

// followClaim fills in a mount from its claim and that claim's PersistentVolume.
func (r *reconciler) followClaim(ctx context.Context, pod *corev1.Pod, m *mount) error {
	pv, err := r.lookup.VolumeOf(ctx, m.claim)
	if err != nil {
		return err
	}
	attributes, overrides := volume.AttributesOf(m.claim, pv), volume.OverridesOf(pod, m.name)
	if m.host = r.store.HostOf(m.claim.Name, pod); m.host != "" {
		overrides = overrides.AsGuest(r.store.OverridesOf(m.claim))
	}
	_, joins := volume.Target(overrides.Apply(attributes))
	m.listenerName, m.warnings = cmp.Or(volume.NameForPod(joins, pod), m.claim.Name), warning.OfClaim(m.claim, attributes)
	m.warnings.Add(warning.OfInjected(pod, m.name, attributes)...)
	if pv == nil {
		_, _, m.problem = r.lookup.CheckClaim(m.claim)
		return nil
	}
	options, problem := volume.ParseBoundOptions(m.claim, attributes, overrides)
	if problem == nil {
		options, problem = options.ForPod(pod)
	}
	if m.problem = problem; problem == nil && m.host == "" {
		m.problem = volume.CheckSharing(m.claim, attributes, overrides, r.store.PodsBehind(m.claim))
	}
	if m.problem != nil || r.lookup.LeavesPin(m.claim, pv) {
		return nil // In the second case, the PersistentVolume is about to be replaced, and the Listener's owner with it.
	}
	if m.problem = r.lookup.CheckPin(m.claim, pv); m.problem == nil {
		m.volume = &volume.Volume{Options: options, Listener: m.listenerName, Handle: pv.Spec.CSI.VolumeHandle, Labels: m.claim.Labels, Owner: ownership.VolumeReference(pv)}
	}
	return nil
}

// holder returns the UID of the object that decides how long a volume's own Listener lives: the volume's claim, or the
// pod if the volume is inline.
func (m *mount) holder() types.UID {
	if m.claim != nil {
		return m.claim.UID
	}
	return m.volume.Owner.UID
}
