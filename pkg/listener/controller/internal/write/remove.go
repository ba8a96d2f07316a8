package write

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// Remove deletes an object by its UID, so it never deletes a newer object of the same name.
func (w *Writer) Remove(ctx context.Context, result *loop.Result, object client.Object, reason string) error {
	return w.remove(ctx, result, object, reason, client.Preconditions{UID: new(object.GetUID())})
}

// RemoveVersion deletes only the version of an object that we have seen. It is for one that we may soon make again.
func (w *Writer) RemoveVersion(ctx context.Context, result *loop.Result, object client.Object, reason string) error {
	w.pacer.forget(Change{Object: object}.target()) // To make it again is no repeated write.
	return w.remove(ctx, result, object, reason, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
}

func (w *Writer) remove(ctx context.Context, result *loop.Result, object client.Object, reason string, seen client.Preconditions) error {
	options := []client.DeleteOption{seen, client.PropagationPolicy(metav1.DeletePropagationBackground)}
	if _, isPV := object.(*corev1.PersistentVolume); !isPV || len(object.GetFinalizers()) == 0 {
		// By default, the client blocks every read of this name until the watch shows the deletion. If the name is
		// reused while the watch is down, the watch never shows it, so that wait is turned off. The exception is a
		// PersistentVolume with a finalizer. Its deletion shows as an update, which is safe to wait for.
		options = append(options, client.DisableReadYourWritesConsistency)
	}
	c := Change{Object: object, Aspect: "the deletion of", Verb: Deleted, Reason: reason}
	err := w.Send(result, c, manifest.DigestOf(seen), func() error {
		return w.deletions.send(object.GetUID(), func() error { return w.Client.Delete(ctx, object, options...) })
	})
	if errors.Is(err, errUndone) {
		return nil // It is deleted, and the cache has yet to show that.
	}
	return err
}

// deletions remembers which objects we have deleted, so that a deletion is not logged again when the watch reports it.
type deletions struct {
	uids *utilcache.Expiring // types.UID → struct{}
	// underWay is locked for a UID while we ask the API server to delete that object. The watch may report the deletion
	// before the answer comes, and only the answer tells whether it was ours.
	underWay keymutex.KeyMutex
}

// DeletionMemory is how long HasDeleted knows of a deletion. It is long, because a cloud's finalizer can hold a deleted
// Service for many minutes.
const DeletionMemory = time.Hour

func newDeletions() deletions {
	const locks = 256 // UIDs share them by hash. With this many, two deletions seldom wait for each other.
	return deletions{uids: utilcache.NewExpiring(), underWay: keymutex.NewHashed(locks)}
}

// send calls request, which deletes the object with a UID, and remembers a success. It returns errNoEffect if the
// object was gone already, or if we had deleted it before.
func (d deletions) send(uid types.UID, request func() error) error {
	d.underWay.LockKey(string(uid))
	defer d.unlock(uid)
	err := request()
	if apierrors.IsNotFound(err) {
		return errNoEffect
	}
	if err != nil {
		return err
	}
	_, repeated := d.uids.Get(uid)
	d.uids.Set(uid, struct{}{}, DeletionMemory)
	if repeated {
		return errNoEffect
	}
	return nil
}

// HasDeleted reports whether we have deleted an object. If our request is under way, it waits for the answer.
func (w *Writer) HasDeleted(uid types.UID) bool {
	w.deletions.underWay.LockKey(string(uid))
	defer w.deletions.unlock(uid)
	_, ours := w.deletions.uids.Get(uid)
	return ours
}

func (d deletions) unlock(uid types.UID) {
	_ = d.underWay.UnlockKey(string(uid)) // A hashed KeyMutex returns no error.
}
