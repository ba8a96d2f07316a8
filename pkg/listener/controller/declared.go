package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// restartPatience is how long a class that is no longer declared outlasts the last volume that names it. Such a volume
// and its Listener may go with their pod, and the pod's replacement needs the class.
const restartPatience = time.Hour

// declaredReconciler maintains the classes of the Helm value listenerClasses.
//
// The chart cannot hold these classes as objects. Helm and kubectl both look up every kind before they create anything,
// so a first installation would fail on a class whose CRD comes with it.
type declaredReconciler struct {
	reconciler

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

func addDeclaredReconciler(mgr manager.Manager, shared reconciler, declared exposure.DeclaredClasses) error {
	r, s := &declaredReconciler{reconciler: shared, declared: declared}, shared.store
	var names []types.NamespacedName
	for name := range declared {
		names = append(names, types.NamespacedName{Name: name})
	}
	withdrawn := func(classes ...string) (keys []types.NamespacedName) {
		for _, name := range classes {
			if declared[name] == nil && isMarkedDeclared(s.classes.get("", name)) {
				keys = append(keys, types.NamespacedName{Name: name})
			}
		}
		return keys
	}
	_, err := r.addLoop(mgr, loop{"declared", r.reconcile, r.concerned},
		atStart(names...),
		on(s, s.classes, func(class *v1alpha1.ListenerClass) []types.NamespacedName { return keysOf(class) }),
		on(s, s.listeners, func(l *v1alpha1.Listener) []types.NamespacedName { return withdrawn(exposure.ClassName(l)) }),
		onlyWhen(s.pods, podEndedOrEdited, func(p *corev1.Pod) []types.NamespacedName { return withdrawn(podClassKeys(p)...) }),
		on(s, s.claims, func(c *corev1.PersistentVolumeClaim) []types.NamespacedName {
			class, _ := volume.Target(c.Annotations)
			return withdrawn(class)
		}),
	)
	return err
}

func (r *declaredReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	class, err := fetch[v1alpha1.ListenerClass](ctx, r, "", key.Name)
	spec := r.declared[key.Name]
	switch {
	case err != nil:
		return err
	case spec == nil:
		return r.retire(ctx, class)
	case class == nil:
		class = &v1alpha1.ListenerClass{ObjectMeta: metav1.ObjectMeta{Name: key.Name}}
		declare(class, spec)
		err = r.create(ctx, explain.KindClass, class, "the Helm value listenerClasses has this class, and the cluster did not")
	default:
		if last, _ := r.written.Load(key.Name); last == revisionOf(class) && isMarkedDeclared(class) {
			return nil
		}
		err = r.overwrite(ctx, class, spec)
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
func (r *declaredReconciler) overwrite(ctx context.Context, class *v1alpha1.ListenerClass, spec *v1alpha1.ListenerClassSpec) error {
	declare(class, spec)
	c := change{target: targetOf(explain.KindClass, class), verb: changed, reason: "it differed from the Helm value listenerClasses"}
	return r.pacer.write(ctx, c, digestOf(spec), func() error {
		return checkEffect(class, func() error { return r.Update(ctx, class) })
	})
}

// retire deletes a class that is no longer declared, once nothing uses it. To delete it earlier would keep its pods from
// starting again.
func (r *declaredReconciler) retire(ctx context.Context, class *v1alpha1.ListenerClass) error {
	if !isMarkedDeclared(class) {
		return nil
	}
	byVolumes, byListeners := r.store.usesOfClass(class.Name)
	if byVolumes || byListeners {
		r.timers.reset(class.UID, "unused")
	}
	note, hadVolumes := class.Annotations[v1alpha1.AnnotationLastUsed]
	lastUsed, err := time.Parse(time.RFC3339, note)
	switch left := restartPatience - time.Since(lastUsed); {
	case byVolumes:
		return r.noteLastUse(ctx, class, "now")
	case hadVolumes && err != nil:
		return r.noteLastUse(ctx, class, time.Now().UTC().Format(time.RFC3339))
	case hadVolumes && left > 0:
		lookAgain(ctx, left)
		return nil
	// The class may have left the values just as its only pod was being replaced.
	case byListeners || !r.timers.lasted(ctx, class.UID, "unused", unmountedAfter):
		return nil
	}
	return r.remove(ctx, explain.KindClass, class, "the Helm value listenerClasses no longer has it, and no Listener uses it")
}

// usesOfClass reports whether a volume names a class, and whether any Listener does.
func (s *store) usesOfClass(name string) (byVolumes, byListeners bool) {
	pods := slices.DeleteFunc(s.pods.by(byClass, name), podstate.Finished)
	return len(pods)+len(s.claims.by(byClass, name)) > 0, len(s.listeners.by(byClass, name)) > 0
}

// noteLastUse stores on a class when a volume last named it, so that the next leader knows too.
func (r *declaredReconciler) noteLastUse(ctx context.Context, class *v1alpha1.ListenerClass, when string) error {
	if class.Annotations[v1alpha1.AnnotationLastUsed] == when {
		return nil
	}
	metav1.SetMetaDataAnnotation(&class.ObjectMeta, v1alpha1.AnnotationLastUsed, when)
	c := change{target: targetOf(explain.KindClass, class), verb: changed, fields: []string{"annotation " + v1alpha1.AnnotationLastUsed}}
	c.reason = "the Helm value listenerClasses no longer has it, so it stays only until an hour after a volume has last used it"
	return r.pacer.write(ctx, c, digestOf(when), func() error { return r.Update(ctx, class) })
}

// concerned returns a class or, if that does not exist, the Listeners that wait for it.
func (r *declaredReconciler) concerned(key types.NamespacedName) []client.Object {
	if class := r.store.classes.get("", key.Name); class != nil {
		return objects(class)
	}
	return objects(r.store.listeners.by(byClass, key.Name)...)
}
