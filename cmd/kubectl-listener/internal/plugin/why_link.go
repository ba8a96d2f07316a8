package plugin

import (
	"cmp"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
)

// link is one thing that a pod's addresses depend on.
type link struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Volume  string `json:"volume,omitempty"`
	State   state  `json:"state"`
	Reason  string `json:"reason,omitempty"` // unless it is OK
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`

	// isSymptom means that the link is only waiting for another one. It is named as the cause only if no other link is.
	isSymptom bool
	// partlySeen means that we could not read everything that affects the link, so the controller's report overrules
	// our own judgement.
	partlySeen bool
}

// state is how a link is doing.
type state string

// The states.
const (
	stateOK      state = "OK"
	stateWaiting state = "Waiting" // it may come right by itself
	stateBroken  state = "Broken"  // a person must act
	stateUnknown state = "Unknown" // it could not be read
	stateWarning state = "Warning" // only in Warnings
)

// These kinds of link stand for our own components. The controller never names them as the object at fault.
const (
	kindController = "Controller"
	kindDriver     = "Driver"
)

// Reasons that only a diagnosis gives. The others are those of the Ready conditions.
const (
	reasonNotScheduled          = "NotScheduled"
	reasonNotMounted            = "NotMounted"
	reasonClaimNotFound         = "ClaimNotFound"
	reasonStorageClassNotFound  = "StorageClassNotFound"
	reasonNotBound              = "NotBound"
	reasonPinnedNodeUnavailable = "PinnedNodeUnavailable"
	reasonClosed                = "Closed"
	reasonAddressChanged        = "AddressChanged"
	reasonNameLeadsElsewhere    = "NameLeadsElsewhere"
	reasonControllerNotRunning  = "ControllerNotRunning"
	reasonNoLeader              = "NoLeader"
	reasonNodeNotReady          = "NodeNotReady"
	reasonDriverNotRunning      = "DriverNotRunning"
	reasonDriverNotReady        = "DriverNotReady"
	reasonDriverNotRegistered   = "DriverNotRegistered"
	reasonForbidden             = "Forbidden"
	reasonReadFailed            = "ReadFailed"
)

func (l *link) ok(format string, args ...any) *link {
	return l.set(stateOK, "", fmt.Sprintf(format, args...), "")
}

func (l *link) waiting(reason, message, fix string) *link {
	return l.set(stateWaiting, reason, message, fix)
}

func (l *link) broken(reason, message, fix string) *link {
	return l.set(stateBroken, reason, message, fix)
}

// awaitsController is for a step that the controller has yet to take.
func (l *link) awaitsController(format string, args ...any) *link {
	return l.waiting(exposure.ReasonNotReconciled, fmt.Sprintf(format, args...), exposure.CheckController)
}

// notMade is for an object that the controller has yet to make.
func (l *link) notMade() *link {
	return l.awaitsController("the controller has not made the %s yet", l.Kind)
}

// unreadableLink returns a link that stands for something which could not be read.
func unreadableLink(err error) *link { return new(link).unknown(err) }

func (l *link) unknown(err error) *link {
	l.partlySeen = true
	if apierrors.IsForbidden(err) {
		return l.set(stateUnknown, reasonForbidden, "you may not read it", "")
	}
	return l.set(stateUnknown, reasonReadFailed, err.Error(), "")
}

// problem gives the link a problem that the controller has reported, or that the controller's rules have found.
// A problem that was stored without its data has no fix of its own.
func (l *link) problem(p *explain.Problem) *link {
	if p.NeedsPerson {
		return l.broken(p.Reason, p.Cause, cmp.Or(p.Fix, "correct what the cause names; the controller tries again by itself"))
	}
	return l.waiting(p.Reason, p.Cause, cmp.Or(p.Fix, "if this lasts, see `kubectl describe` for "+l.label()))
}

func (l *link) set(s state, reason, message, fix string) *link {
	l.State, l.Reason, l.Message, l.Fix = s, reason, message, fix
	return l
}
