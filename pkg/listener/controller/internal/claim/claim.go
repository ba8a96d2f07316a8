// Package claim gives each listener claim its PersistentVolume, looks after its pin, and deletes the volume once the claim is gone.
package claim

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
)

// annotationProvisioner is what Kubernetes sets on a claim when it is time to provision it.
const annotationProvisioner = "volume.kubernetes.io/storage-provisioner"

type reconciler struct {
	store  *store.Store
	write  *write.Writer
	events *write.Events
	lookup *lookup.Lookup
}

// Add adds the loop of claims, and that which deletes their released volumes.
func Add(runner *loop.Runner, s *store.Store, w *write.Writer, events *write.Events, answers *lookup.Lookup) error {
	r := &reconciler{store: s, write: w, events: events, lookup: answers}
	return runner.Add(
		loop.Spec{Name: "claim", Reconcile: r.reconcile, Concerned: r.claimAndPods, Triggers: r.triggers()},
		loop.Spec{Name: "reclaim", Reconcile: r.reclaim, Concerned: s.Volumes.Find, Triggers: []loop.Trigger{loop.OnEach(s.Volumes, isEnding)}},
	)
}

func (r *reconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	claim := r.store.Claims.Get(key.Namespace, key.Name)
	if !r.store.IsListenerClaim(claim) || claim.DeletionTimestamp != nil {
		return nil
	}
	pv, err := r.lookup.VolumeOf(ctx, claim)
	if err != nil {
		return err
	}
	for _, found := range warning.OfClaim(claim, volume.AttributesOf(claim, pv)) {
		r.events.Warn(result, claim, found)
	}
	if pv == nil {
		return r.provision(ctx, result, claim)
	}
	if !r.lookup.LeavesPin(claim, pv) {
		r.events.Report(result, claim, r.lookup.CheckPin(claim, pv))
	}
	return r.syncPin(ctx, result, claim, pv)
}

func (r *reconciler) claimAndPods(key loop.Key) []client.Object {
	return append(store.Objects(r.store.Claims.Get(key.Namespace, key.Name)), store.Objects(r.store.Pods.By(store.ByClaim, key.String())...)...)
}

// provision makes a claim's volume once a pod needs it. It also makes it again for a bound claim that has lost it.
func (r *reconciler) provision(ctx context.Context, result *loop.Result, claim *corev1.PersistentVolumeClaim) error {
	options, class, problem := r.lookup.CheckClaim(claim)
	r.events.Report(result, claim, problem)
	if problem != nil {
		return nil
	}
	node := r.nodeOfPods(claim) // A pod that names its node bypasses the scheduler.
	if claim.Spec.VolumeName == "" || volume.IsRestored(claim) {
		node = cmp.Or(node, claim.Annotations[volume.AnnotationSelectedNode])
	}
	if claim.Spec.VolumeName == "" && node == "" && claim.Annotations[annotationProvisioner] == "" {
		return nil
	}
	if r.store.Volumes.Get("", volume.PersistentVolumeName(claim)) != nil {
		return nil // The volume belongs to an earlier claim, and is about to be deleted or bound.
	}
	policy := corev1.PersistentVolumeReclaimDelete
	if storageClass := r.store.StorageClasses.Get("", *claim.Spec.StorageClassName); storageClass != nil {
		policy = ptr.Deref(storageClass.ReclaimPolicy, policy)
	}
	pv := volume.PersistentVolume(claim, options, policy)
	if class != nil && exposure.Pins(class) && r.store.Nodes.Get("", node) != nil {
		r.pin(claim, pv, node)
	}
	return r.write.Create(ctx, result, pv, fmt.Sprintf("claim %s/%s has no volume", claim.Namespace, claim.Name))
}

// nodeOfPods returns the one node that runs a claim's pods, or "" if there is none or several.
func (r *reconciler) nodeOfPods(claim *corev1.PersistentVolumeClaim) string {
	var node string
	for _, pod := range r.store.PodsBehind(claim) {
		if node != "" && pod.Spec.NodeName != "" && pod.Spec.NodeName != node {
			return ""
		}
		node = cmp.Or(node, pod.Spec.NodeName)
	}
	return node
}
