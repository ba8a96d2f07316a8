package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// apply makes object match m by server-side apply, unless it does already, and leaves the result in object.
// object is the live one, which the caller has found to be ours, or an empty one if there is none.
func apply[Spec any](ctx context.Context, c client.Writer, m *listener.Manifest[Spec], object client.Object, options ...client.PatchOption) error {
	// The hash shows a field that we no longer want; the comparison shows one that somebody has changed.
	body, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("encode %s: %w", m.Kind, err)
	}
	digest := sha256.Sum256(body)
	m.Metadata.WithAnnotations(map[string]string{v1alpha1.AnnotationAppliedHash: fmt.Sprintf("%x", digest[:8])})
	if done, err := matches(m, object); done || err != nil {
		return err
	}

	// Apply must never reach somebody else's object, even one that the cache has yet to see. A UID confines it to
	// the object that we saw. A resourceVersion that no object can have confines it to creating one.
	if object.GetUID() != "" {
		m.Metadata.WithUID(object.GetUID())
	} else {
		m.Metadata.WithResourceVersion("1")
	}
	if body, err = json.Marshal(m); err != nil {
		return fmt.Errorf("encode %s: %w", m.Kind, err)
	}
	object.SetName(*m.Metadata.Name)
	object.SetNamespace(*m.Metadata.Namespace)
	return c.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body), append(options, client.ForceOwnership)...)
}

// matches reports whether every field that m sets has that value in object.
func matches[Spec any](m *listener.Manifest[Spec], object client.Object) (bool, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return false, fmt.Errorf("encode %s: %w", m.Kind, err)
	}
	var live listener.Manifest[Spec]
	if err := json.Unmarshal(body, &live); err != nil {
		return false, fmt.Errorf("decode %s: %w", m.Kind, err)
	}
	live.TypeMeta = m.TypeMeta
	return equality.Semantic.DeepDerivative(*m, live), nil
}

// remove deletes the very object that we saw, and no successor of the same name.
func remove(ctx context.Context, c client.Writer, object client.Object, options ...client.DeleteOption) error {
	options = append(options, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if err := c.Delete(ctx, object, options...); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %T %q: %w", object, object.GetName(), err)
	}
	return nil
}

// refusal sorts the error of a write: the API server's "no" is for the user to read, and the rest is for a retry.
func refusal(kind, name string, err error) (*listener.Problem, error) {
	switch {
	case err == nil:
		return nil, nil
	case lostRace(err) || !apierrors.IsInvalid(err) && !apierrors.IsForbidden(err) && !apierrors.IsBadRequest(err) && !apierrors.IsInternalError(err):
		return nil, fmt.Errorf("write %s %q: %w", kind, name, err)
	case takenNodePort(err) != 0:
		return listener.Problemf(v1alpha1.ReasonNodePortUnavailable,
			"node port %d is taken by another Service; free it, or choose another", takenNodePort(err)), nil
	case strings.Contains(err.Error(), "nodePort: range is full"):
		return listener.Problemf(v1alpha1.ReasonNodePortUnavailable,
			"the cluster's node port range is used up; delete Services that are no longer needed, or widen the API server's --service-node-port-range"), nil
	case strings.Contains(err.Error(), "may not change once set"):
		return listener.Problemf(v1alpha1.ReasonWriteRefused,
			"%v; undo the change, or delete the %s to have it made anew, which may change its address", err, kind), nil
	}
	return listener.Problemf(v1alpha1.ReasonWriteRefused, "the API server refused %s %q: %v", kind, name, err), nil
}

var portAllocated = regexp.MustCompile(`nodePort: Invalid value: (\d+): provided port is already allocated`)

// takenNodePort returns the node port that the API server refused because it is in use, or zero.
func takenNodePort(err error) int32 {
	if err == nil {
		return 0
	}
	match := portAllocated.FindStringSubmatch(err.Error())
	if match == nil {
		return 0
	}
	port, _ := strconv.ParseUint(match[1], 10, 16) // The server has checked its range.
	return int32(port)
}
