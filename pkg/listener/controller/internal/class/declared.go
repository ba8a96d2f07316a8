package class

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// restartPatience is how long a class that is no longer declared outlasts the last volume that names it. Such a volume
// and its Listener may go with their pod, and the pod's replacement needs the class.
const restartPatience = time.Hour

// podGap is how long a class must be unused before it counts as such.
const podGap = 5 * time.Second

// declaredReconciler maintains the classes of the Helm value listenerClasses.
//
// The chart cannot hold these classes as objects. Helm and kubectl both look up every kind before they create anything,
// so a first installation would fail on a class whose CRD comes with it.
type declaredReconciler struct {
	store  *store.Store
	write  *write.Writer
	timers loop.Timers

	declared exposure.DeclaredClasses

	// written holds the revision that our last write left each class in, by name. The API server fills in defaults, so a
	// class cannot be compared with its declaration. It is written again whenever its revision is another.
	written sync.Map
}

// revision identifies one state of an object's spec.
type revision struct {
	uid        types.UID
	generation int64
}

func revisionOf(class *v1alpha1.ListenerClass) revision { return revision{class.UID, class.Generation} }

func isMarkedDeclared(class *v1alpha1.ListenerClass) bool {
	return class != nil && class.Labels[v1alpha1.LabelDeclared] == v1alpha1.LabelValue(class.Name)
}

func (r *declaredReconciler) spec() loop.Spec {
	s, declared := r.store, r.declared
	var names []loop.Key
	for name := range declared {
		names = append(names, loop.Key{Name: name})
	}
	withdrawn := func(classes ...string) (keys []loop.Key) {
		for _, name := range classes {
			if declared[name] == nil && isMarkedDeclared(s.Classes.Get("", name)) {
				keys = append(keys, loop.Key{Name: name})
			}
		}
		return keys
	}
	return loop.Spec{Name: "declared", Reconcile: r.reconcile, Concerned: r.concerned, Triggers: []loop.Trigger{
		loop.AtStart(names...),
		loop.On(s.Classes, func(class *v1alpha1.ListenerClass) []loop.Key { return loop.Keys(class) }),
		loop.On(s.Listeners, func(l *v1alpha1.Listener) []loop.Key { return withdrawn(exposure.ClassName(l)) }),
		loop.OnlyWhen(s.Pods, store.PodEndedOrEdited, func(p *corev1.Pod) []loop.Key { return withdrawn(store.PodClassKeys(p)...) }),
		loop.On(s.Claims, func(c *corev1.PersistentVolumeClaim) []loop.Key {
			class, _ := volume.Target(c.Annotations)
			return withdrawn(class)
		}),
	}}
}

func (r *declaredReconciler) reconcile(ctx context.Context, result *loop.Result, key loop.Key) error {
	class, err := r.store.Classes.Fetch(ctx, "", key.Name)
	spec := r.declared[key.Name]
	switch {
	case err != nil:
		return err
	case spec == nil:
		return r.retire(ctx, result, class)
	case class == nil:
		class = &v1alpha1.ListenerClass{ObjectMeta: metav1.ObjectMeta{Name: key.Name}}
		declare(class, spec)
		err = r.write.Create(ctx, result, class, "the Helm value listenerClasses has this class, and the cluster did not")
	default:
		if last, _ := r.written.Load(key.Name); last == revisionOf(class) && isMarkedDeclared(class) {
			return nil
		}
		err = r.overwrite(ctx, result, class, spec)
	}
	if err == nil {
		r.written.Store(key.Name, revisionOf(class))
	}
	return err
}

func declare(class *v1alpha1.ListenerClass, spec *v1alpha1.ListenerClassSpec) {
	metav1.SetMetaDataLabel(&class.ObjectMeta, v1alpha1.LabelDeclared, v1alpha1.LabelValue(class.Name))
	delete(class.Annotations, v1alpha1.AnnotationLastUsed)
	spec.DeepCopyInto(&class.Spec)
}

// overwrite replaces a class's whole spec, so that a field which the declaration omits is removed.
func (r *declaredReconciler) overwrite(ctx context.Context, result *loop.Result, class *v1alpha1.ListenerClass, spec *v1alpha1.ListenerClassSpec) error {
	declare(class, spec)
	c := write.Change{Object: class, Verb: write.Changed, Reason: "it differed from the Helm value listenerClasses"}
	return r.write.Send(result, c, manifest.DigestOf(spec), func() error {
		return write.CheckEffect(class, func() error { return r.write.Client.Update(ctx, class) })
	})
}

// retire deletes a class that is no longer declared, once nothing uses it. To delete it earlier would keep its pods from
// starting again.
func (r *declaredReconciler) retire(ctx context.Context, result *loop.Result, class *v1alpha1.ListenerClass) error {
	if !isMarkedDeclared(class) {
		return nil
	}
	byVolumes, byListeners := r.usesOfClass(class.Name)
	if byVolumes || byListeners {
		r.timers.Reset(class.UID, "unused")
	}
	note, hadVolumes := class.Annotations[v1alpha1.AnnotationLastUsed]
	lastUsed, err := time.Parse(time.RFC3339, note)
	switch left := restartPatience - time.Since(lastUsed); {
	case byVolumes:
		return r.noteLastUse(ctx, result, class, "now")
	case hadVolumes && err != nil:
		return r.noteLastUse(ctx, result, class, time.Now().UTC().Format(time.RFC3339))
	case hadVolumes && left > 0:
		result.ComeBackIn(left)
		return nil
	// The class may have left the values just as its only pod was being replaced.
	case byListeners || !r.timers.Lasted(result, class.UID, "unused", podGap):
		return nil
	}
	return r.write.Remove(ctx, result, class, "the Helm value listenerClasses no longer has it, and no Listener uses it")
}

// usesOfClass reports whether a volume names a class, and whether any Listener does.
func (r *declaredReconciler) usesOfClass(name string) (byVolumes, byListeners bool) {
	pods := slices.DeleteFunc(r.store.Pods.By(store.ByClass, name), podstate.Finished)
	return len(pods)+len(r.store.Claims.By(store.ByClass, name)) > 0, len(r.store.Listeners.By(store.ByClass, name)) > 0
}

// noteLastUse stores on a class when a volume last named it, so that the next leader knows too.
func (r *declaredReconciler) noteLastUse(ctx context.Context, result *loop.Result, class *v1alpha1.ListenerClass, when string) error {
	if class.Annotations[v1alpha1.AnnotationLastUsed] == when {
		return nil
	}
	metav1.SetMetaDataAnnotation(&class.ObjectMeta, v1alpha1.AnnotationLastUsed, when)
	c := write.Change{Object: class, Verb: write.Changed, Fields: []string{"annotation " + v1alpha1.AnnotationLastUsed}}
	c.Reason = "the Helm value listenerClasses no longer has it, so it stays only until an hour after a volume has last used it"
	return r.write.Send(result, c, manifest.DigestOf(when), func() error { return r.write.Client.Update(ctx, class) })
}

// concerned returns a class or, if that does not exist, the Listeners that wait for it.
func (r *declaredReconciler) concerned(key loop.Key) []client.Object {
	if class := r.store.Classes.Get("", key.Name); class != nil {
		return store.Objects(class)
	}
	return store.Objects(r.store.Listeners.By(store.ByClass, key.Name)...)
}
