package lookup

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// VolumeOf returns the listener volume that is reserved for a claim, or nil. The two need not be bound yet.
func (r *Lookup) VolumeOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	pv, err := r.store.Volumes.Fetch(ctx, "", volume.BoundName(claim))
	if pv == nil || !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != claim.UID {
		return nil, err
	}
	return pv, nil
}

// CheckClaim decides whether a claim can be given a PersistentVolume. The class or Listener of a PersistentVolume can
// never be changed. So a claim with a mistyped name gets no volume, and the user can still correct its annotation.
//
// It returns the claim's own options, and the class that it leads to with its pod's overrides. That is nil for a claim
// which only reads a group.
func (r *Lookup) CheckClaim(claim *corev1.PersistentVolumeClaim) (volume.Options, *v1alpha1.ListenerClass, *explain.Problem) {
	if name := claim.Spec.VolumeName; name != "" && (name != volume.PersistentVolumeName(claim) || volume.IsRestored(claim) && r.namesOthersVolume(claim)) {
		return volume.Options{}, nil, explain.Broken(v1alpha1.ReasonInvalidVolume, explain.Claim(claim.Name),
			"volumeName names PersistentVolume %q, which is missing or is not this claim's", name).WithFix("make the claim again without volumeName")
	}
	pods := r.store.PodsBehind(claim)
	overrides := volume.OverridesOfClaim(claim, pods)
	if _, problem := volume.ParseClaim(claim, overrides); problem != nil {
		return volume.Options{}, nil, problem
	}
	own, problem := volume.OwnTarget(claim).ForClaim(claim, pods)
	if problem != nil {
		return own, nil, problem
	}
	className, name := overrides.Target(own.Class, own.Name)
	class, problem := r.store.ClassOfTarget(claim.Namespace, className, name)
	return own, class, problem
}

// namesOthersVolume reports whether the volume that a restored claim names is another claim's, or is retained for one.
func (r *Lookup) namesOthersVolume(claim *corev1.PersistentVolumeClaim) bool {
	pv := r.store.Volumes.Get("", claim.Spec.VolumeName)
	if pv != nil && (!volume.IsListenerVolume(pv) || pv.Status.Phase == corev1.VolumeReleased && !volume.Reclaimable(pv)) {
		return true
	}
	madeFor := types.UID(strings.TrimPrefix(claim.Spec.VolumeName, "pvc-"))
	return slices.ContainsFunc(r.store.Claims.All(), func(other *corev1.PersistentVolumeClaim) bool {
		return other.UID != claim.UID && (other.Spec.VolumeName == claim.Spec.VolumeName || other.UID == madeFor)
	})
}

// CheckPin explains a volume whose pinned Node is gone.
func (r *Lookup) CheckPin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) *explain.Problem {
	if node, pinned := r.store.PinnedNode(pv); !pinned || node != nil {
		return nil
	}
	overrides := r.store.OverridesOf(claim)
	return volume.PinnedNodeGone(claim, pv, r.store.ClassOfClaim(claim, pv, overrides), overrides)
}

// LeavesPin reports whether a volume's pin is to be released because its pod has moved to another class.
func (r *Lookup) LeavesPin(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) bool {
	switch {
	case pv.Annotations[v1alpha1.AnnotationPin] == volume.PinReleasing:
		return true
	case volume.PinnedNode(pv) == "":
		return false
	}
	pods := r.store.PodsBehind(claim)
	overrides := volume.OverridesOfClaim(claim, pods)
	return len(pods) > 0 && volume.LeavesPin(claim, pv, r.store.ClassOfClaim(claim, pv, overrides), overrides) &&
		volume.CheckSharing(claim, pv.Spec.CSI.VolumeAttributes, overrides, pods) == nil
}

// pinnedNodesOf returns the nodes that a Listener's volumes are pinned to. A pin that a pod's override has asked for
// counts only for the claim's own Listener, not for one that the claim names.
func (r *Lookup) pinnedNodesOf(l *v1alpha1.Listener) []*corev1.Node {
	var nodes []*corev1.Node
	for _, pv := range r.store.VolumesOfListener(l) {
		node, _ := r.store.PinnedNode(pv)
		if claim := r.store.ClaimOf(pv); node != nil && claim != nil && (claim.Name == l.Name || pv.Annotations[v1alpha1.AnnotationPin] == "") {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
