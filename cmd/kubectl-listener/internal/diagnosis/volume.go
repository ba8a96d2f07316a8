package diagnosis

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file judges the links of a volume's storage: the volume in the pod's spec, its claim and its PersistentVolume.

func (c chain) volumeLink() *Link {
	l := &Link{Kind: explain.KindVolume, Name: c.Name}
	form := "from a claim"
	if c.CSI != nil {
		form = "inline"
		if !c.ours() {
			return l.broken(v1alpha1.ReasonInvalidVolume, fmt.Sprintf("the volume has listener options, and its driver is %q", c.CSI.Driver), "set driver to "+v1alpha1.DriverName)
		}
		if problem := c.checkOptions(c.overrides.Parse(c.CSI.VolumeAttributes, explain.Volume(c.Name))); problem != nil {
			return l.problem(problem)
		}
	}
	switch {
	case c.listenerName == "" && c.groupName != "":
		return l.ok("%s, only reads a group", form)
	case c.listenerName == "":
		return l.ok("%s", form)
	case c.overrides.ChangesTarget():
		return l.ok("%s, as the pod's annotation says", form)
	case c.byName && volume.NeedsOrdinal(c.writtenName()):
		return l.ok("%s, by name (%s)", form, c.writtenName())
	case c.byName:
		return l.ok("%s, by name", form)
	}
	return l.ok("%s, by class", form)
}

// checkOptions takes the result of parsing a volume's options, and also checks that they fit the pod's ordinal and
// ports. It skips the ports once the Listener exists, because other pods of a shared claim may have those that this one
// lacks.
func (c chain) checkOptions(options volume.Options, problem *explain.Problem) *explain.Problem {
	if problem == nil {
		options, problem = c.fillOrdinal(options, c.pod)
	}
	if problem == nil && options.Class != "" && c.listener.Missing() {
		_, problem = volume.Volume{Options: options, Listener: c.listenerName}.ClassListener([]*corev1.Pod{c.pod}, nil)
	}
	return problem
}

func (c chain) claimLink() *Link {
	l, claim := &Link{Kind: explain.KindClaim, Name: c.claimName}, c.claim.Object
	switch {
	case c.claim.Err != nil:
		return l.unknown(c.claim.Err)
	case claim == nil && c.Ephemeral != nil:
		return l.waiting(reasonClaimNotFound, "Kubernetes has not made the claim from the pod's template yet", "if this lasts, look for a quota or policy in the pod's Events")
	case claim == nil:
		return l.broken(reasonClaimNotFound, fmt.Sprintf("claim %q does not exist", c.claimName), "create it, or correct claimName in the pod's volume")
	case c.Ephemeral != nil && !metav1.IsControlledBy(claim, c.pod):
		if owner := metav1.GetControllerOf(claim); owner != nil && owner.Kind == explain.KindPod && owner.Name == c.pod.Name {
			return l.waiting(reasonClaimNotFound, "the claim of an earlier pod of this name is still there", "if this lasts, see which finalizers hold the claim")
		}
		if problem := volume.OrphanedClaim(claim); problem != nil {
			return l.problem(problem)
		}
		return l.broken(v1alpha1.ReasonNameConflict, fmt.Sprintf("claim %q exists and was not made for this pod", claim.Name), "delete it, or rename the volume")
	case claim.DeletionTimestamp != nil && !kube.Mounted(c.pod):
		return l.broken(reasonClaimNotFound, fmt.Sprintf("claim %q is being deleted", claim.Name), "delete the pod, and make both again")
	case !c.ours() && c.storageClass.Err == nil:
		return l.broken(v1alpha1.ReasonInvalidVolume, fmt.Sprintf("the claim has listener options, and its StorageClass %q does not lead to the listener driver", c.storageClassName()),
			"make the claim again with storageClassName: "+v1alpha1.StorageClassName)
	case claim.Spec.VolumeName == "" && c.storageClass.Missing():
		return l.broken(reasonStorageClassNotFound, fmt.Sprintf("StorageClass %q does not exist", c.storageClassName()), "install listener-csi again, which brings it back")
	}
	var problem *explain.Problem
	if claim.Spec.VolumeName == "" {
		problem = c.checkOptions(volume.ParseClaim(claim, c.overrides))
	} else if c.pv.Object != nil {
		problem = c.checkOptions(volume.ParseBoundOptions(claim, c.attributes(), c.overrides))
	}
	if problem != nil {
		return l.problem(problem)
	}
	return l.ok("%s", claim.Status.Phase)
}

func (c chain) pvLink() *Link {
	l := &Link{Kind: explain.KindPV, Name: c.pvName}
	bound := c.claim.Object.Status.Phase == corev1.ClaimBound
	switch refusal := kube.LastEvent(c.claimEvents, v1alpha1.ReasonWriteRefused); {
	case c.pv.Object == nil && refusal != nil:
		return l.problem(explain.FromEvent(refusal))
	case c.pv.Err != nil:
		return l.unknown(c.pv.Err)
	case c.pv.Missing():
		return l.notMade()
	case volume.PinnedNode(c.pv.Object) != "":
		return c.pinLink(l)
	case !bound:
		return l.waiting(reasonNotBound, "Kubernetes has not bound the claim to it yet", "if this lasts, check kube-controller-manager")
	}
	return l.ok("Bound")
}

func (c chain) pinLink(l *Link) *Link {
	pin, node := volume.PinnedNode(c.pv.Object), c.pinnedNode.Object
	switch {
	case c.pinnedNode.Err != nil:
		l.partlySeen = true
	case node == nil:
		return l.problem(volume.PinnedNodeGone(c.claim.Object, c.pv.Object, c.class.Object, c.overrides))
	case c.pod.Spec.NodeName != "":
	case !kube.NodeReady(node):
		return l.broken(reasonPinnedNodeUnavailable, fmt.Sprintf("claim %q is pinned to Node %q, which is not ready", c.claimName, node.Name), "mend the Node, or "+volume.GiveUpPin)
	case node.Spec.Unschedulable:
		return l.broken(reasonPinnedNodeUnavailable, fmt.Sprintf("claim %q is pinned to Node %q, which is cordoned", c.claimName, node.Name),
			fmt.Sprintf("run `kubectl uncordon %s`, or %s", node.Name, volume.GiveUpPin))
	}
	return l.ok("pinned to node %s", pin)
}
