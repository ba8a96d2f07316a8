package write

import (
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var errUndone = errors.New("something undoes it each time")

// Failure is a write that has had no effect, and whose next try is already planned.
type Failure struct {
	target
	err     error
	lasting bool // whether users should hear of it
}

func (f *Failure) Error() string { return fmt.Sprintf("write %s: %v", f.target, f.err) }

func (f *Failure) Unwrap() error { return f.err }

// AsProblem turns a write that keeps failing into a problem for the user to read. It returns any other error unchanged,
// so that the write is retried.
func AsProblem(err error) (*explain.Problem, error) {
	var failure *Failure
	if errors.As(err, &failure) && failure.lasting {
		return failure.problem(), nil
	}
	return nil, err
}

// IsPassing reports whether an error is that of a write which has not failed often yet.
func IsPassing(err error) bool {
	var failure *Failure
	return errors.As(err, &failure) && !failure.lasting
}

func (f *Failure) problem() *explain.Problem {
	refused := func(format string, args ...any) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonWriteRefused, f.atFault(), format, args...)
	}
	switch {
	case errors.Is(f.err, errUndone):
		return refused("%s has been written again and again, and %v", f.target, f.err).
			WithFix("find the webhook, policy or controller that does, and exempt what listener-csi writes")
	case isNodePortRangeFull(f.err):
		return exposure.NodePortRangeFull(f.atFault())
	case isImmutableField(f.err):
		return refused("%v", f.err).WithFix("undo the change, or delete the %s to have it made anew, which may change its address", f.kind)
	case isUnfitForSCC(f.err):
		// OpenShift lists every SCC that it has tried, which is too long to read.
		return refused("OpenShift refused %s, because the pod fits no SecurityContextConstraints that its own ServiceAccount may use, "+
			"as happens when an administrator creates a bare pod (%.300s)", f.target, f.err.Error()).
			WithFix("create the pod through a Deployment or StatefulSet, or again with the annotation openshift.io/required-scc: restricted-v2, " +
				"or let its ServiceAccount use the SCC that it needs")
	case IsOverQuota(f.err):
		return refused("the API server refused %s: %v", f.target, f.err).WithFix("raise that ResourceQuota, or delete what else counts against it")
	}
	return refused("the API server refused %s: %v", f.target, f.err).WithFix("correct what the cause names, and the controller tries again by itself")
}

// ReportFailure takes the error of a reconcile. A write that keeps failing becomes an Event on the objects that it concerns.
// It returns the error only if no next try is planned.
func (e *Events) ReportFailure(result *loop.Result, err error, concerned func() []client.Object) error {
	var failure *Failure
	if !errors.As(err, &failure) {
		return err
	}
	if failure.lasting {
		for _, object := range concerned() {
			e.Warn(result, object, failure.problem())
		}
	}
	return nil
}
