package controller

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file writes the log of what has happened to objects: one line for each change, and nothing at rest.
// docs/logs.md describes the lines.

// verb is what has been done to an object. It is the message of the log line.
type verb string

const (
	created verb = "Created"
	changed verb = "Changed"
	adopted verb = "Adopted"
	deleted verb = "Deleted"
	evicted verb = "Evicted"
)

// change describes a write, for the log.
type change struct {
	target
	verb   verb
	reason string
	fields []string // those that differ, if the reason does not say
	// object is read after the write, to log the type of a Service or Listener. The type shows which changes concern a
	// load balancer.
	object client.Object
}

func (c change) log() {
	log := klog.Background().WithValues("kind", c.kind, "object", klog.KRef(c.namespace, c.name))
	switch o := c.object.(type) {
	case *corev1.Service:
		log = log.WithValues("type", o.Spec.Type)
	case *v1alpha1.Listener:
		if o.Status.Type != "" {
			log = log.WithValues("type", o.Status.Type)
		}
	}
	if len(c.fields) > 0 {
		log = log.WithValues("fields", c.fields)
	}
	log.Info(string(c.verb), "reason", c.reason)
}

// deletions remembers which objects we have deleted, so that a deletion is not logged again when the watch reports it.
type deletions struct {
	uids *cache.Expiring // types.UID → struct{}
	// underWay is locked for a UID while we ask the API server to delete that object. The watch may report the deletion
	// before the answer comes, and only the answer tells whether it was ours.
	underWay keymutex.KeyMutex
}

// deletionMemory is long, because a cloud's finalizer can hold a deleted Service for many minutes.
const deletionMemory = time.Hour

func newDeletions() deletions {
	const locks = 256 // UIDs share them by hash. With this many, two deletions seldom wait for each other.
	return deletions{uids: cache.NewExpiring(), underWay: keymutex.NewHashed(locks)}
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
	d.uids.Set(uid, struct{}{}, deletionMemory)
	if repeated {
		return errNoEffect
	}
	return nil
}

// has reports whether we have deleted an object. If our request is under way, it waits for the answer.
func (d deletions) has(uid types.UID) bool {
	d.underWay.LockKey(string(uid))
	defer d.unlock(uid)
	_, ours := d.uids.Get(uid)
	return ours
}

func (d deletions) unlock(uid types.UID) {
	_ = d.underWay.UnlockKey(string(uid)) // A hashed KeyMutex returns no error.
}

// logOthersDeletions logs the Listeners, Services and volumes that somebody other than the controller deletes. Most
// load balancers end that way: we delete a Listener, and Kubernetes' garbage collector deletes its Service.
func (r *reconciler) logOthersDeletions() error {
	const byOthers = "somebody else deleted it or its namespace; the API server's audit log tells who"
	log := func(kind string, object client.Object, reason string) {
		term := r.leader.term()
		if term == nil || r.deletions.has(object.GetUID()) {
			return
		}
		// An earlier leader may have deleted the object, or we may have done so and forgotten it.
		if began := object.GetDeletionTimestamp(); began != nil && (began.Time.Before(term.began) || time.Since(began.Time) > deletionMemory) {
			reason = fmt.Sprintf("its deletion began at %s, and a finalizer held it until now; if the controller deleted it or its owner, the log of that time says why",
				began.UTC().Format(time.RFC3339))
		}
		change{target: targetOf(kind, object), verb: deleted, reason: reason, object: object}.log()
	}
	return errors.Join(
		r.store.listeners.onDelete(func(l *v1alpha1.Listener) {
			reason := byOthers
			if r.store.abandoned(l) {
				reason = "its owner is gone, so the garbage collector took it"
			}
			log(explain.KindListener, l, reason)
		}),
		r.store.services.onDelete(func(service *corev1.Service) {
			switch owner := ownership.Listener(service); {
			case owner != nil && r.isGone(service.Namespace, *owner):
				log(explain.KindService, service, fmt.Sprintf("its Listener %q was deleted, so the garbage collector took it", owner.Name))
			case ownership.IsChild(service), sharedport.IsBalancer(service):
				log(explain.KindService, service, byOthers)
			}
		}),
		r.store.volumes.onDelete(func(pv *corev1.PersistentVolume) {
			if volume.IsListenerVolume(pv) {
				log(explain.KindPV, pv, "somebody else deleted it; the API server's audit log tells who")
			}
		}),
	)
}

// isGone reports whether the Listener that owns an object has been deleted.
func (r *reconciler) isGone(namespace string, owner metav1.OwnerReference) bool {
	l := r.store.listeners.get(namespace, owner.Name)
	return l == nil || l.UID != owner.UID || l.DeletionTimestamp != nil || r.deletions.has(owner.UID)
}
