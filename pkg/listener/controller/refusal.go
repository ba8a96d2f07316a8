package controller

import (
	"errors"
	"fmt"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

var errUndone = errors.New("something undoes it each time")

// failedWrite is a write that has had no effect, and whose next try is already planned.
type failedWrite struct {
	target
	err     error
	lasting bool // whether users should hear of it
}

func (f *failedWrite) Error() string { return fmt.Sprintf("write %s: %v", f.target, f.err) }
func (f *failedWrite) Unwrap() error { return f.err }

// asProblem turns a write that keeps failing into a problem for the user to read. It returns any other error unchanged,
// so that the write is retried.
func asProblem(err error) (*explain.Problem, error) {
	var failure *failedWrite
	if errors.As(err, &failure) && failure.lasting {
		return failure.problem(), nil
	}
	return nil, err
}

// isPassing reports whether an error is that of a write which has not failed often yet.
func isPassing(err error) bool {
	var failure *failedWrite
	return errors.As(err, &failure) && !failure.lasting
}

func (f *failedWrite) problem() *explain.Problem {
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
	case isOverQuota(f.err):
		return refused("the API server refused %s: %v", f.target, f.err).WithFix("raise that ResourceQuota, or delete what else counts against it")
	}
	return refused("the API server refused %s: %v", f.target, f.err).WithFix("correct what the cause names, and the controller tries again by itself")
}
