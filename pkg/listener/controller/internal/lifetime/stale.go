package lifetime

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var namedAfterPod = regexp.MustCompile(`^pod-[0-9a-f-]{36}$`)

func hasNoOwner(object *v1alpha1.PodListeners) bool { return len(object.OwnerReferences) == 0 }

// removeStale handles a PodListeners that has no owner, which the garbage collector would never delete. If the pod exists,
// it becomes the owner again. Otherwise, as after a restore from backup, the PodListeners is deleted.
func (r *reconciler) removeStale(ctx context.Context, result *loop.Result, key loop.Key) error {
	object, err := r.store.PodListeners.Fetch(ctx, key.Namespace, key.Name)
	if object == nil || !hasNoOwner(object) || !namedAfterPod.MatchString(key.Name) {
		return err
	}
	pods := r.store.Pods.In(key.Namespace)
	i := slices.IndexFunc(pods, func(p *corev1.Pod) bool { return v1alpha1.PodListenersName(p.UID) == key.Name })
	if i < 0 {
		return r.write.Remove(ctx, result, object, "it has no owner, and its pod does not exist")
	}
	if pods[i].DeletionTimestamp != nil { // It is being deleted with --cascade=orphan, which would strip the owner again.
		result.ComeBackIn(write.BriefWait)
		return nil
	}
	object.OwnerReferences = append(object.OwnerReferences, ownership.PodReference(pods[i]))
	c := write.Change{Object: object, Aspect: "the owner of", Verb: write.Adopted}
	c.Reason = fmt.Sprintf("it had lost its owner, and pod %q needs it", pods[i].Name)
	return r.write.Send(result, c, manifest.DigestOf(object.UID), func() error { return r.write.Client.Update(ctx, object) })
}
