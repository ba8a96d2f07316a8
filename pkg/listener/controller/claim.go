package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// annotationProvisioner is what Kubernetes sets on a claim when it is time to provision it.
const annotationProvisioner = "volume.kubernetes.io/storage-provisioner"

// claimReconciler gives each listener claim its PersistentVolume, and looks after the pin.
type claimReconciler struct{ reconciler }

func addClaimReconciler(mgr manager.Manager, shared reconciler) error {
	r, s := &claimReconciler{shared}, shared.store
	_, err := r.addLoop(mgr, loop{"claim", r.reconcile, r.claimAndPods},
		on(s, s.claims, func(c *corev1.PersistentVolumeClaim) []types.NamespacedName {
			if !s.isListenerClaim(c) {
				return nil
			}
			return keysOf(append(s.claims.by(byOldVolume, volume.PersistentVolumeName(c)), c)...)
		}),
		// A restored claim must wait until the original claim and its volume are gone, so a change to that volume wakes
		// it.
		on(s, s.volumes, func(pv *corev1.PersistentVolume) []types.NamespacedName {
			return keysOf(append(s.claimsOfVolumes(pv), s.claims.by(byOldVolume, pv.Name)...)...)
		}),
		onlyWhen(s.pods, podMovedOn, func(p *corev1.Pod) []types.NamespacedName { return keysOf(s.listenerClaims(p)...) }),
		on(s, s.classes, func(c *v1alpha1.ListenerClass) []types.NamespacedName { return keysOf(s.claimsOfClass(c)...) }),
		onlyWhen(s.listeners, specOrOwnersChanged, func(l *v1alpha1.Listener) []types.NamespacedName {
			key := listenerKey(l.Namespace, l.Name)
			claims := append(s.claimsOfListener(key), s.claimsOfPods(s.pods.by(byListener, key)...)...)
			// A claim's own Listener matters to it only while it is to be handed back to the claim's volume.
			return keysOf(slices.DeleteFunc(claims, func(c *corev1.PersistentVolumeClaim) bool {
				return ownership.MadeFor(l) == c.UID && !ownership.OwnedBy(l, c.UID)
			})...)
		}),
		on(s, s.nodes, func(n *corev1.Node) []types.NamespacedName {
			return keysOf(s.claimsOfVolumes(s.volumes.by(byNode, v1alpha1.LabelValue(n.Name))...)...)
		}),
		on(s, s.storageClasses, func(c *storagev1.StorageClass) []types.NamespacedName {
			if c.Provisioner != v1alpha1.DriverName {
				return nil
			}
			return keysOf(slices.DeleteFunc(s.claims.all(), func(claim *corev1.PersistentVolumeClaim) bool {
				return claim.Spec.VolumeName != "" || ptr.Deref(claim.Spec.StorageClassName, "") != c.Name
			})...)
		}),
	)
	return err
}

func (r *claimReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	claim := r.store.claims.get(key.Namespace, key.Name)
	if !r.store.isListenerClaim(claim) || claim.DeletionTimestamp != nil {
		return nil
	}
	pv, err := r.volumeOf(ctx, claim)
	if err != nil {
		return err
	}
	for _, found := range warning.OfClaim(claim, attributesOf(claim, pv)) {
		r.events.warn(ctx, claim, found)
	}
	if pv == nil {
		return r.provision(ctx, claim)
	}
	if !r.store.leavesPin(claim, pv) {
		r.events.report(ctx, claim, r.checkPin(claim, pv))
	}
	return r.syncPin(ctx, claim, pv)
}

func (r *claimReconciler) claimAndPods(key types.NamespacedName) []client.Object {
	return append(objects(r.store.claims.get(key.Namespace, key.Name)), objects(r.store.pods.by(byClaim, key.String())...)...)
}

// provision makes a claim's volume once a pod needs it. It also makes it again for a bound claim that has lost it.
func (r *claimReconciler) provision(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	options, class, problem := r.checkClaim(claim)
	r.events.report(ctx, claim, problem)
	if problem != nil {
		return nil
	}
	node := r.nodeOfPods(claim) // A pod that names its node bypasses the scheduler.
	if claim.Spec.VolumeName == "" || isRestored(claim) {
		node = cmp.Or(node, claim.Annotations[volume.AnnotationSelectedNode])
	}
	if claim.Spec.VolumeName == "" && node == "" && claim.Annotations[annotationProvisioner] == "" {
		return nil
	}
	if r.store.volumes.get("", volume.PersistentVolumeName(claim)) != nil {
		return nil // The volume belongs to an earlier claim, and is about to be deleted or bound.
	}
	policy := corev1.PersistentVolumeReclaimDelete
	if storageClass := r.store.storageClasses.get("", *claim.Spec.StorageClassName); storageClass != nil {
		policy = ptr.Deref(storageClass.ReclaimPolicy, policy)
	}
	pv := volume.PersistentVolume(claim, options, policy)
	if class != nil && exposure.Pins(class) && r.store.nodes.get("", node) != nil {
		r.store.pin(claim, pv, node)
	}
	if err := r.create(ctx, explain.KindPV, pv, fmt.Sprintf("claim %s/%s has no volume", claim.Namespace, claim.Name)); err != nil {
		return err
	}
	if claim.Spec.VolumeName == "" { // A volume that replaces another has yet to be given its Listener.
		ignoreEcho(ctx, pv)
	}
	return nil
}

// attributesOf returns the options that decide a claim's class or Listener: those of its volume, once it has one.
func attributesOf(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) map[string]string {
	if pv == nil {
		return claim.Annotations
	}
	return pv.Spec.CSI.VolumeAttributes
}

// checkClaim decides whether a claim can be given a PersistentVolume. The class or Listener of a PersistentVolume can
// never be changed. So a claim with a mistyped name gets no volume, and the user can still correct its annotation.
//
// It returns the claim's own options, and the class that it leads to with its pod's overrides. That is nil for a claim
// which only reads a group.
func (r *reconciler) checkClaim(claim *corev1.PersistentVolumeClaim) (volume.Options, *v1alpha1.ListenerClass, *explain.Problem) {
	if name := claim.Spec.VolumeName; name != "" && (name != volume.PersistentVolumeName(claim) || isRestored(claim) && r.store.namesOthersVolume(claim)) {
		return volume.Options{}, nil, explain.Broken(v1alpha1.ReasonInvalidVolume, explain.Claim(claim.Name),
			"volumeName names PersistentVolume %q, which is missing or is not this claim's", name).WithFix("make the claim again without volumeName")
	}
	pods := r.store.podsBehind(claim)
	overrides := volume.OverridesOfClaim(claim, pods)
	if _, problem := volume.ParseClaim(claim, overrides); problem != nil {
		return volume.Options{}, nil, problem
	}
	own, problem := volume.OwnTarget(claim).ForClaim(claim, pods)
	if problem != nil {
		return own, nil, problem
	}
	className, name := overrides.Target(own.Class, own.Name)
	class, problem := r.store.classOfTarget(claim.Namespace, className, name)
	return own, class, problem
}

// isRestored reports whether a claim names a volume that was not made for its UID, as one from a backup does.
func isRestored(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && claim.Spec.VolumeName != "pvc-"+string(claim.UID)
}

// namesOthersVolume reports whether the volume that a restored claim names is another claim's, or is retained for one.
func (s *store) namesOthersVolume(claim *corev1.PersistentVolumeClaim) bool {
	pv := s.volumes.get("", claim.Spec.VolumeName)
	if pv != nil && (!volume.IsListenerVolume(pv) || pv.Status.Phase == corev1.VolumeReleased && !volume.Reclaimable(pv)) {
		return true
	}
	madeFor := types.UID(strings.TrimPrefix(claim.Spec.VolumeName, "pvc-"))
	return slices.ContainsFunc(s.claims.all(), func(other *corev1.PersistentVolumeClaim) bool {
		return other.UID != claim.UID && (other.Spec.VolumeName == claim.Spec.VolumeName || other.UID == madeFor)
	})
}

// volumeOf returns the listener volume that is reserved for a claim, or nil. The two need not be bound yet.
func (r *reconciler) volumeOf(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	pv, err := fetch[corev1.PersistentVolume](ctx, r, "", cmp.Or(claim.Spec.VolumeName, volume.PersistentVolumeName(claim)))
	if pv == nil || !volume.IsListenerVolume(pv) || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != claim.UID {
		return nil, err
	}
	return pv, nil
}

// nodeOfPods returns the one node that runs a claim's pods, or "" if there is none or several.
func (r *claimReconciler) nodeOfPods(claim *corev1.PersistentVolumeClaim) string {
	var node string
	for _, pod := range r.store.podsBehind(claim) {
		if node != "" && pod.Spec.NodeName != "" && pod.Spec.NodeName != node {
			return ""
		}
		node = cmp.Or(node, pod.Spec.NodeName)
	}
	return node
}
