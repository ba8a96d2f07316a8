package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// mount is one listener volume of a pod, filled in from top to bottom as far as things have come.
// If it has neither an entry nor a problem, the next step is under way, and an event will bring us back.
type mount struct {
	name     string
	claim    *corev1.PersistentVolumeClaim // nil if inline
	volume   *listener.Volume
	listener *v1alpha1.Listener
	entry    *v1alpha1.PodListener

	problem *listener.Problem
}

// mountsOf finds a pod's listener volumes.
func (r *podReconciler) mountsOf(ctx context.Context, pod *corev1.Pod) ([]*mount, error) {
	var mounts []*mount
	for _, v := range pod.Spec.Volumes {
		m := &mount{name: v.Name, claim: r.store.claims.get(pod.Namespace, claimName(pod, v))}
		switch {
		case isInline(v):
			m.volume, m.problem = inlineVolume(pod, v)
		case v.Ephemeral != nil && (m.claim == nil || !metav1.IsControlledBy(m.claim, pod)):
			// Its claim is yet to be made, and one of that name may still be an earlier pod's.
			if !r.store.isOurStorageClass(v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName) {
				continue
			}
		case r.store.isListenerClaim(m.claim):
			var err error
			if m.volume, m.problem, err = r.claimVolume(ctx, m.claim); err != nil {
				return nil, err
			}
		default:
			continue
		}
		mounts = append(mounts, m)
	}
	return mounts, nil
}

func inlineVolume(pod *corev1.Pod, v corev1.Volume) (*listener.Volume, *listener.Problem) {
	options, problem := listener.ParseOptions(v.CSI.VolumeAttributes)
	if problem != nil {
		return nil, problem
	}
	labels := maps.Clone(pod.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.MountLabelPrefix) })
	return &listener.Volume{
		Options:  options,
		Listener: cmp.Or(options.Name, listener.InlineListenerName(pod.Name, v.Name)),
		Handle:   fmt.Sprintf("csi-%x", sha256.Sum256([]byte(string(pod.UID)+v.Name))), // as kubelet derives it
		Labels:   labels,
		Owner:    metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
	}, nil
}

func (r *podReconciler) claimVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*listener.Volume, *listener.Problem, error) {
	pv, err := r.volumeOf(ctx, claim)
	if err != nil {
		return nil, nil, err
	}
	if pv == nil {
		_, _, problem := r.admit(claim)
		return nil, problem, nil
	}
	options, problem := listener.ParseBoundOptions(claim.Annotations, pv.Spec.CSI.VolumeAttributes)
	if problem = cmp.Or(problem, r.stranded(claim, pv)); problem != nil {
		return nil, problem, nil
	}
	return &listener.Volume{
		Options:  options,
		Listener: cmp.Or(options.Name, claim.Name),
		Handle:   pv.Spec.CSI.VolumeHandle,
		Labels:   claim.Labels,
		Owner:    volumeOwner(pv),
	}, nil, nil
}

func volumeOwner(pv *corev1.PersistentVolume) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "PersistentVolume", Name: pv.Name, UID: pv.UID}
}
