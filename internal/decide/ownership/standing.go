package ownership

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Standing says who an existing object belongs to, when a Listener or a volume needs an object of that name.
type Standing int

// The standings.
const (
	// Foreign means that it is somebody else's, or is being deleted. It is left alone.
	Foreign Standing = iota
	// Own means that it was made for the Listener or volume that needs it.
	Own
	// Stray means that we made it, and it has lost its owner. It can be adopted.
	Stray
	// Inherited means that we made it for another owner, usually an earlier one of the same name. It can be replaced
	// once that owner is gone.
	Inherited
)

// JudgeChild returns the standing of the object that has the name of a Listener's Service or route. If the object is
// Foreign, it also returns a problem that explains the conflict.
func JudgeChild(l *v1alpha1.Listener, kind string, object metav1.Object) (Standing, *explain.Problem) {
	name := object.GetName()
	atFault := explain.Object{Kind: kind, Name: name}
	switch owner, stray := Listener(object), IsStrayChild(object); {
	case !stray && (owner == nil || owner.Name != l.Name):
		return Foreign, explain.Broken(v1alpha1.ReasonNameConflict, atFault, "%s %q exists and does not belong to this Listener, so it is left alone", kind, name).
			WithFix("delete it, or give the Listener (or its volume) another name")
	case object.GetDeletionTimestamp() != nil:
		return Foreign, explain.Waiting(v1alpha1.ReasonWaitingForService, atFault,
			"%s %q is being deleted, and will be made anew once its finalizers %v are gone", kind, name, object.GetFinalizers()).WithFix(findFinalizersOwner)
	case stray:
		return Stray, nil
	case owner.UID != l.UID:
		return Inherited, nil
	}
	return Own, nil
}

// IsChildOf reports whether the object that has the name of a Listener's Service or route is its own, or can be adopted.
func IsChildOf(l *v1alpha1.Listener, kind string, object metav1.Object) bool {
	standing, _ := JudgeChild(l, kind, object)
	return standing == Own || standing == Stray
}

const findFinalizersOwner = "if this lasts, see who owns those finalizers"

// JudgeListener returns the standing of a Listener that has the name which a volume needs for its own Listener. holders
// are the UIDs of the volume's pod, or of its claim and PersistentVolume.
func JudgeListener(l *v1alpha1.Listener, holders ...types.UID) Standing {
	ofAVolume := func(o metav1.OwnerReference) bool {
		return o.Kind == explain.KindPod || o.Kind == explain.KindClaim || o.Kind == explain.KindPV || IsAnchor(o)
	}
	switch {
	case slices.ContainsFunc(holders, func(uid types.UID) bool { return BelongsTo(l, uid) }):
		return Own
	case IsStrayListener(l):
		return Stray
	case slices.ContainsFunc(l.OwnerReferences, ofAVolume):
		return Inherited
	}
	return Foreign
}

// ListenerTaken explains that a volume cannot get its own Listener, because somebody else's Listener has the name.
func ListenerTaken(l *v1alpha1.Listener) *explain.Problem {
	return explain.Broken(v1alpha1.ReasonNameConflict, explain.Listener(l.Name), "Listener %q exists and does not belong to this volume, so it is left alone", l.Name).
		WithFix("delete it, rename the volume, or join it with %s", v1alpha1.OptionListenerName)
}

// ListenerEnding explains a Listener that no pod can join, because it is being deleted.
func ListenerEnding(l *v1alpha1.Listener) *explain.Problem {
	return explain.Waiting(v1alpha1.ReasonWaitingForService, explain.Listener(l.Name), "Listener %q is being deleted, and waits for its finalizers %v", l.Name, l.Finalizers).
		WithFix(findFinalizersOwner)
}
