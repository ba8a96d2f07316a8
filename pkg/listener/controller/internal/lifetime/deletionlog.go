package lifetime

import (
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// logOthersDeletions logs the Listeners, Services and volumes that somebody other than the controller deletes. Most
// load balancers end that way: we delete a Listener, and Kubernetes' garbage collector deletes its Service.
func logOthersDeletions(s *store.Store, w *write.Writer, answers *lookup.Lookup, leader *loop.Leader) error {
	const byOthers = "somebody else deleted it or its namespace; the API server's audit log tells who"
	log := func(object client.Object, reason string) {
		term := leader.Term()
		if term == nil || w.HasDeleted(object.GetUID()) {
			return
		}
		// An earlier leader may have deleted the object, or we may have done so and forgotten it.
		if began := object.GetDeletionTimestamp(); began != nil && (began.Time.Before(term.Began) || time.Since(began.Time) > write.DeletionMemory) {
			reason = fmt.Sprintf("its deletion began at %s, and a finalizer held it until now; if the controller deleted it or its owner, the log of that time says why",
				began.UTC().Format(time.RFC3339))
		}
		write.Change{Object: object, Verb: write.Deleted, Reason: reason}.Log()
	}
	return errors.Join(
		s.Listeners.OnDelete(func(l *v1alpha1.Listener) {
			reason := byOthers
			if answers.Abandoned(l) {
				reason = "its owner is gone, so the garbage collector took it"
			}
			log(l, reason)
		}),
		s.Services.OnDelete(func(service *corev1.Service) {
			switch owner := ownership.Listener(service); {
			case owner != nil && isGone(s, w, service.Namespace, *owner):
				log(service, fmt.Sprintf("its Listener %q was deleted, so the garbage collector took it", owner.Name))
			case ownership.IsChild(service), sharedport.IsBalancer(service):
				log(service, byOthers)
			}
		}),
		s.Volumes.OnDelete(func(pv *corev1.PersistentVolume) {
			if volume.IsListenerVolume(pv) {
				log(pv, "somebody else deleted it; the API server's audit log tells who")
			}
		}),
	)
}

// isGone reports whether the Listener that owns an object has been deleted.
func isGone(s *store.Store, w *write.Writer, namespace string, owner metav1.OwnerReference) bool {
	l := s.Listeners.Get(namespace, owner.Name)
	return l == nil || l.UID != owner.UID || l.DeletionTimestamp != nil || w.HasDeleted(owner.UID)
}
