// Package explain holds the type that says why something is not ready, and stores it in statuses and Events.
//
// A problem is structured data. No code depends on the wording of its cause or fix, so they can be reworded freely.
package explain

import (
	"fmt"
	"strings"
)

// A cause may quote an API server or a webhook at any length. These limits keep a status small.
const (
	maxCause = 2000
	maxFix   = 1000
)

// Problem says why something is not ready, or what is amiss with it. A nil *Problem means that there is no problem. The
// methods that return a changed copy return nil for a nil receiver.
type Problem struct {
	Reason      string // as shown in a condition or an Event
	Cause       string
	Fix         string
	Object      Object // the one at fault
	NeedsPerson bool   // If not, we wait for something that usually comes by itself.

	// A pod also reports the problems of its volumes and of their Listeners. Volume and Listener then name the volume
	// and the Listener that the problem comes from.
	Volume   string
	Listener string
	// Remark is a sentence on what happens meanwhile.
	Remark string
}

// Broken returns a problem that lasts until a person acts. The format gives its cause.
func Broken(reason string, object Object, format string, args ...any) *Problem {
	p := Waiting(reason, object, format, args...)
	p.NeedsPerson = true
	return p
}

// Waiting returns a problem that usually ends by itself. The format gives its cause.
func Waiting(reason string, object Object, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Object: object, Cause: fmt.Sprintf("%.*s", maxCause, fmt.Sprintf(format, args...))}
}

// WithFix returns a copy that says what would mend the problem.
func (p *Problem) WithFix(format string, args ...any) *Problem {
	return p.with(func(c *Problem) { c.Fix = fmt.Sprintf("%.*s", maxFix, fmt.Sprintf(format, args...)) })
}

// In returns a copy whose cause starts with the place where it was found, such as a field or an option.
func (p *Problem) In(format string, args ...any) *Problem {
	return p.with(func(c *Problem) { c.Cause = fmt.Sprintf(format, args...) + ": " + c.Cause })
}

// At returns a copy that names the object at fault.
func (p *Problem) At(object Object) *Problem {
	return p.with(func(c *Problem) { c.Object = object })
}

// OfListener returns a copy that says which Listener has the problem.
func (p *Problem) OfListener(name string) *Problem {
	return p.with(func(c *Problem) { c.Listener = name })
}

// OfVolume returns a copy that says which of a pod's volumes has the problem.
func (p *Problem) OfVolume(name string) *Problem {
	return p.with(func(c *Problem) { c.Volume = name })
}

// WithRemark returns a copy whose message ends with a sentence on what happens meanwhile.
func (p *Problem) WithRemark(sentence string) *Problem {
	return p.with(func(c *Problem) { c.Remark = sentence })
}

func (p *Problem) with(change func(*Problem)) *Problem {
	if p == nil {
		return nil
	}
	changed := *p
	change(&changed)
	return &changed
}

// IsBroken reports whether there is a problem, and a person must act on it.
func (p *Problem) IsBroken() bool {
	return p != nil && p.NeedsPerson
}

// Message writes the problem for a person: whose it is, the cause, and then the fix.
func (p *Problem) Message() string {
	var message strings.Builder
	if p.Volume != "" {
		fmt.Fprintf(&message, "volume %q: ", p.Volume)
	}
	if p.Listener != "" {
		fmt.Fprintf(&message, "Listener %q: ", p.Listener)
	}
	message.WriteString(p.Cause)
	if p.Fix != "" {
		message.WriteString("; " + p.Fix)
	}
	if p.Remark != "" {
		message.WriteString(". " + p.Remark)
	}
	return message.String()
}

// List joins names for a message, and cuts a long list short.
func List(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Warnings collects an object's warnings. An object has at most one problem, but may have many warnings.
type Warnings []*Problem

// Add adds those warnings that are not nil.
func (w *Warnings) Add(warnings ...*Problem) {
	for _, found := range warnings {
		if found != nil {
			*w = append(*w, found)
		}
	}
}
