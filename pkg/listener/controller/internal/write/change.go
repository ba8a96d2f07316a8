package write

import (
	"fmt"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file writes the log of what has happened to objects: one line for each change, and nothing at rest.

// Verb is what has been done to an object. It is the message of the log line.
type Verb string

// The verbs.
const (
	Created Verb = "Created"
	Changed Verb = "Changed"
	Adopted Verb = "Adopted"
	Deleted Verb = "Deleted"
	Evicted Verb = "Evicted"
)

// Change describes a write.
type Change struct {
	Object client.Object
	// Aspect tells apart the writes to one object that are paced separately. It is empty for the whole object.
	// Otherwise it holds the words that name the write in a message, such as "the status of" or "the deletion of".
	Aspect string
	Verb   Verb
	Reason string
	Fields []string // those that differ, if the reason does not say
}

// Log writes a change's line. For a Service or Listener it adds the type, which shows the changes that concern a load balancer.
func (c Change) Log() {
	log := klog.Background().WithValues("kind", c.target().kind, "object", klog.KObj(c.Object))
	switch o := c.Object.(type) {
	case *corev1.Service:
		log = log.WithValues("type", o.Spec.Type)
	case *v1alpha1.Listener:
		if o.Status.Type != "" {
			log = log.WithValues("type", o.Status.Type)
		}
	}
	if len(c.Fields) > 0 {
		log = log.WithValues("fields", c.Fields)
	}
	log.Info(string(c.Verb), "reason", c.Reason)
}

// target is the object, or the aspect of an object, that a write changes. Only one reconciler writes each target.
type target struct {
	kind, namespace, name, aspect string
}

func (c Change) target() target {
	kind := reflect.TypeOf(c.Object).Elem().Name() // The Go type of an API object is named after its kind.
	return target{kind, c.Object.GetNamespace(), c.Object.GetName(), c.Aspect}
}

// String names the target in a message: the status of Listener "web".
func (t target) String() string {
	kind := t.kind
	if kind == explain.KindPod {
		kind = "pod" // as all our messages write it
	}
	return strings.TrimSpace(fmt.Sprintf("%s %s %q", t.aspect, kind, t.name))
}

func (t target) atFault() explain.Object {
	return explain.Object{Kind: t.kind, Name: t.name}
}
