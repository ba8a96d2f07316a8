// Package exposure decides what should exist for a Listener: its Service, its route, its status, and the entry that
// each of its pods gets. An entry is the part of a PodListeners that holds the addresses of one volume.
//
// Start reading at way.go.
package exposure

import (
	"cmp"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/portlist"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Settings are the choices made for a whole installation.
type Settings struct {
	ClusterDomain        string
	AllowObjectOverrides bool
}

// Exposure is a Listener and its class, checked against each other.
type Exposure struct {
	listener  *v1alpha1.Listener
	class     *v1alpha1.ListenerClassSpec
	className string
	settings  Settings

	way    *Way
	ports  []v1alpha1.ListenerPort
	routed routed                // set only by the ways that have a route
	shared *v1alpha1.SharedPorts // used only if the way is Shared
}

// New checks that class can expose l.
func New(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, settings Settings) (*Exposure, *explain.Problem) {
	e := unchecked(l, class, settings)
	var problem *explain.Problem
	if e.ports, problem = portlist.Check(l); problem != nil {
		return nil, problem
	}
	if problem = cmp.Or(e.checkSamePort(), e.way.check(e)); problem != nil {
		return nil, problem
	}
	if len(l.Spec.SourceRanges) > 0 {
		if problem = e.limits().unenforced; problem != nil {
			return nil, problem
		}
	}
	if e.class.AdvertisedHost != "" {
		if _, problem = e.advertisedHost("node"); problem != nil {
			return nil, problem
		}
	}
	return e, nil
}

func unchecked(l *v1alpha1.Listener, class *v1alpha1.ListenerClass, settings Settings) *Exposure {
	return &Exposure{
		listener: l, class: &class.Spec, className: cmp.Or(class.Name, ClassName(l)), settings: settings,
		way: WayOf(class), shared: l.Status.SharedLoadBalancer,
	}
}

// Way returns the way in that the class has chosen.
func (e *Exposure) Way() *Way { return e.way }

func (e *Exposure) serviceName() string { return v1alpha1.ServiceName(e.listener.Name) }

// These name the object at fault in a problem.
func (e *Exposure) theListener() explain.Object { return explain.Listener(e.listener.Name) }
func (e *Exposure) theClass() explain.Object    { return explain.Class(e.className) }
func (e *Exposure) theService() explain.Object  { return explain.Service(e.serviceName()) }

// inClassField says that a problem is with a field of the class.
func (e *Exposure) inClassField(field string, problem *explain.Problem) *explain.Problem {
	return problem.In("%s of ListenerClass %q", field, e.className).At(e.theClass())
}
