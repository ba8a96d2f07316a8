// Package write sends the controller's writes and Events. It paces a write that repeats, logs each change once, and turns a
// write that keeps failing into a problem for the user to read.
package write

import (
	"context"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
)

// ControllerName is what the controller is called in Events, managed fields and its Lease.
const ControllerName = "listener-controller"

// Writer sends writes. Each takes the reason that goes into the log.
type Writer struct {
	// Client is for the function that a caller gives to Send.
	Client client.Client

	pacer     pacer
	deletions deletions
}

// New returns a Writer.
func New(c client.Client) *Writer {
	return &Writer{Client: c, pacer: pacer{utilcache.NewExpiring()}, deletions: newDeletions()}
}

// Create makes an object.
func (w *Writer) Create(ctx context.Context, result *loop.Result, object client.Object, reason string, options ...client.CreateOption) error {
	c := Change{Object: object, Verb: Created, Reason: reason}
	return w.Send(result, c, manifest.DigestOf(object), func() error { return w.Client.Create(ctx, object, options...) })
}

// Patch writes what edit does to object, which must be a copy, provided that nobody has written the object meanwhile.
func (w *Writer) Patch(ctx context.Context, result *loop.Result, object client.Object, reason string, edit func(), options ...client.PatchOption) error {
	before := object.DeepCopyObject().(client.Object)
	edit()
	body, err := client.MergeFrom(before).Data(object)
	if err != nil || string(body) == "{}" {
		return err
	}
	c := Change{Object: object, Aspect: "a change to", Verb: Changed, Reason: reason}
	return w.Send(result, c, manifest.DigestOf([]string{string(before.GetUID()), string(body)}), func() error {
		return w.Client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), options...)
	})
}

// CheckEffect calls update, which writes object. If the API server found nothing to change, it tells Send not to log that.
func CheckEffect(object client.Object, update func() error) error {
	version := object.GetResourceVersion()
	if err := update(); err != nil {
		return err
	}
	if object.GetResourceVersion() == version {
		return errNoEffect
	}
	return nil
}
