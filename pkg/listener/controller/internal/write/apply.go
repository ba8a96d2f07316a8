package write

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Overridden lists the fields of an object that do not keep the value that we give them.
type Overridden struct {
	target
	Fields []string
}

// Warning explains the fields, and is nil if there are none.
func (o Overridden) Warning() *explain.Problem {
	if len(o.Fields) == 0 {
		return nil
	}
	return explain.Broken(v1alpha1.ReasonFieldOverridden, o.atFault(),
		"%s does not keep what we write to it (%s), because a webhook or another controller changes it", o.target, strings.Join(o.Fields, ", ")).
		WithFix("exempt the object there, or ask for the same value in the class or the volume")
}

// ApplyRequest is one server-side apply.
type ApplyRequest struct {
	Manifest manifest.Manifest
	// Object is the live object, which the caller has checked to be ours, or an empty one if there is none. The API
	// server's answer is written into it.
	Object client.Object
	// NeededBy names what asks for the object, for the log.
	NeededBy string
	Manager  string
	Options  []client.PatchOption
	// OnlyToThisVersion makes the apply fail if somebody has written the live object since we read it.
	OnlyToThisVersion bool
}

// Apply makes an object match its manifest, unless it does already. A live one that has no owner is adopted.
func (w *Writer) Apply(ctx context.Context, result *loop.Result, a ApplyRequest) (Overridden, error) {
	a.Manifest.Stamp()
	drifted, err := a.Manifest.Drift(a.Object)
	if len(drifted) == 0 || err != nil {
		return Overridden{}, err
	}
	_, metadata := a.Manifest.Meta()
	a.Object.SetName(*metadata.Name)
	a.Object.SetNamespace(*metadata.Namespace)
	c := a.describe(drifted)
	overridden := Overridden{target: c.target()}

	// The apply must never change somebody else's object, even one that is not in the cache yet. With a UID, it can
	// change only the object that we saw. With a resourceVersion that no object can have, it can only create one.
	if c.Verb == Created {
		metadata.WithResourceVersion("1")
	} else {
		metadata.WithUID(a.Object.GetUID())
	}

	// After we have repaired a field that the manifest normally omits, the next apply omits it again, and so changes
	// only the hash. The pacer tracks that write under a separate target. Otherwise its success would erase the record
	// of the repairs, and the pacer would never notice that somebody keeps changing the field.
	const lettingGo = "the managed fields of"
	if slices.Equal(drifted, []string{manifest.HashField}) {
		c.Aspect = lettingGo
	} else {
		w.pacer.forget(Change{Object: a.Object, Aspect: lettingGo}.target())
	}
	// The pacer recognises a repeated write by the manifest and the names of the drifted fields. Their live values are
	// left out, because a webhook may set a new value, such as a time, at each write.
	content := manifest.DigestOf(struct {
		Manifest manifest.Manifest
		Drifted  []string
	}{a.Manifest, drifted})
	if a.OnlyToThisVersion && c.Verb != Created {
		metadata.WithResourceVersion(a.Object.GetResourceVersion())
	}
	err = w.Send(result, c, content, func() error { return w.sendApply(ctx, a) })
	if err == nil && c.Verb == Adopted {
		if err := w.forgetOtherManagers(ctx, a); err != nil {
			return overridden, fmt.Errorf("remove the other field managers of %s: %w", overridden.target, err)
		}
	}

	undoneEachTime := w.pacer.isUndoneEachTime(c.target(), content)
	switch {
	case err == nil:
		if drifted, err = a.Manifest.Drift(a.Object); len(drifted) > 0 {
			result.ComeBackIn(undoneBackoff.first) // If the write changed nothing, no event will trigger a retry.
		}
	case undoneEachTime && c.Verb != Created:
		err = nil // The next try may be minutes away, so carry on with the object as it is.
	}
	if undoneEachTime {
		overridden.Fields = drifted
	}
	return overridden, err
}

// describe says for the log what an apply is about to do, and why.
func (a ApplyRequest) describe(drifted []string) Change {
	c := Change{Object: a.Object}
	fields := slices.DeleteFunc(slices.Clone(drifted), func(field string) bool { return field == manifest.HashField })
	_, metadata := a.Manifest.Meta()
	manifestIsNew := len(fields) < len(drifted)
	switch {
	case a.Object.GetUID() == "":
		c.Verb, c.Reason = Created, a.NeededBy+" needs it"
	case len(a.Object.GetOwnerReferences()) == 0 && len(metadata.OwnerReferences) > 0:
		c.Verb, c.Fields, c.Reason = Adopted, fields, "it had lost its owner, and "+a.NeededBy+" needs it"
	case len(fields) == 0:
		c.Verb, c.Reason = Changed, a.NeededBy+" no longer sets a field of it"
	case manifestIsNew:
		c.Verb, c.Fields, c.Reason = Changed, fields, a.NeededBy+" now needs other values"
	default:
		c.Verb, c.Fields, c.Reason = Changed, fields, "somebody else had changed what "+a.NeededBy+" needs"
	}
	return c
}

func (w *Writer) sendApply(ctx context.Context, a ApplyRequest) error {
	body, err := json.Marshal(a.Manifest)
	if err != nil {
		return err
	}
	options := append(slices.Clone(a.Options), client.FieldOwner(a.Manager), client.ForceOwnership)
	return CheckEffect(a.Object, func() error {
		return w.Client.Patch(ctx, a.Object, client.RawPatch(types.ApplyPatchType, body), options...)
	})
}

// forgetOtherManagers makes us the only manager of an object's fields. A tool that restores an object from a backup
// becomes a manager of all its fields. As long as it is one, our apply cannot remove a port or an annotation.
func (w *Writer) forgetOtherManagers(ctx context.Context, a ApplyRequest) error {
	before := a.Object.DeepCopyObject().(client.Object)
	before.SetUID("") // This puts the UID in the patch, so it cannot change a newer object of the same name.
	a.Object.SetManagedFields(slices.DeleteFunc(a.Object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager != a.Manager && entry.Subresource == ""
	}))
	return w.Client.Patch(ctx, a.Object, client.MergeFrom(before), a.Options...)
}

// Amend changes a part of an object whose manifest cannot be made or written. The fields go to the manager that we apply with,
// so that the next apply can remove them, and the object loses the hash of its last manifest, so that there is a next apply.
func (w *Writer) Amend(ctx context.Context, result *loop.Result, object client.Object, manager, reason string, edit func()) error {
	before := object.DeepCopyObject().(client.Object)
	err := w.Patch(ctx, result, object, reason, func() {
		if edit(); !equality.Semantic.DeepEqual(before, object) {
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), map[string]string{v1alpha1.AnnotationAppliedHash: ""}))
		}
	}, client.FieldOwner(manager))
	if err != nil || object.GetResourceVersion() == before.GetResourceVersion() {
		return err
	}
	// Kubernetes keeps what a manager has patched apart from what it has applied.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(object, sets.New(manager), manager)
		if patch == nil || err != nil {
			return err
		}
		err = w.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
		if apierrors.IsConflict(err) {
			// Another controller has answered the first patch. The cache holds no managed fields, and the answer to an empty patch does.
			return cmp.Or(w.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte("{}"))), err)
		}
		return err
	})
}
