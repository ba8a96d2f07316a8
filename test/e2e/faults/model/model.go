// Package model says who may reach a pod, and who must be able to, given what users have asked for. It is written from the
// manual, and imports nothing of listener-csi, so that it cannot share a mistake with the controller.
package model

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Client is the address of a client outside the cluster.
type Client string

// The clients.
const (
	Friend   Client = "198.18.0.1"
	Stranger Client = "198.18.0.2"
)

// Ranges are source ranges, as a user types them.
type Ranges string

// The ranges that users choose from.
const (
	Unrestricted Ranges = ""
	BothClients  Ranges = "198.18.0.0/24"
	OnlyFriend   Ranges = Ranges(Friend) + ", 192.0.2.0/24,"
	Garbled      Ranges = Ranges(Friend) + "/322"
)

func (r Ranges) admit(c Client) bool {
	return r == Unrestricted || r == BothClients || r == OnlyFriend && c == Friend
}

// Way is a way in.
type Way string

// The ways in.
const (
	Inside   Way = "inside"
	NodePort Way = "node port"
	Pinned   Way = "pinned node port"
	Own      Way = "own load balancer"
	Shared   Way = "shared load balancer"
)

// IsBalancer reports whether clients come through a load balancer. Only then do a class's Ranges and NodePorts count.
func (w Way) IsBalancer() bool { return w == Own || w == Shared }

// Class is a ListenerClass.
type Class struct {
	Way       Way
	Ranges    Ranges
	NodePorts bool
	Reserved  bool   // for the namespaces that are Granted
	Overrides string // its allowOverrides
	Deleted   bool
}

// Namespace is a team's namespace.
type Namespace struct {
	Granted bool
	Full    bool // Its quota allows no further load balancer or node port.
	Edited  bool // Somebody has edited or restored its Services, and a class is missing that would say how they should be.
	Picky   bool // Its group asks for more members than it may have.
}

// Form is how a workload's pods get their listener volume.
type Form string

// The forms. Only a workload that is Named has a Listener which its user has written.
const (
	Inline    Form = "inline"
	Injected  Form = "injected"
	Ephemeral Form = "ephemeral"
	Template  Form = "claim template"
	Named     Form = "by name"
)

// Override is the spec in a Listener's objectOverrides.
type Override string

// The overrides that users choose from.
const (
	NoOverride Override = ""
	Narrow     Override = "loadBalancerSourceRanges: [" + Override(Friend) + "/32]"
	Widen      Override = "loadBalancerSourceRanges: [0.0.0.0/0]"
	Retype     Override = "type: LoadBalancer"
)

// Typo is a mistake in a workload's options or Listener.
type Typo string

// The mistakes.
const (
	NoTypo      Typo = ""
	InClassName Typo = "in the class's name"
	InPort      Typo = "in a port's name"
	InNodePort  Typo = "in a node port"
)

// Workload is a set of pods. Their names start with its own and a dash.
type Workload struct {
	Namespace, Name string
	Form            Form
	Replicas        int32
	TLS, Group      bool

	Class    string
	Ranges   Ranges
	Override Override
	Typo     Typo

	held string        // the last class that it has asked for and could use
	open map[door]bool // who could get in when that class last existed
}

type door struct {
	client     Client
	byNodePort bool
}

func (w *Workload) String() string {
	return fmt.Sprintf("%s/%s (%s, TLS %t, group %t, class %s, ranges %q, override %q, typo %q)", w.Namespace, w.Name, w.Form, w.TLS, w.Group, w.Class, w.Ranges, w.Override, w.Typo)
}

// Copy returns the name of the pod that a user may have copied from one of the workload's.
func (w *Workload) Copy() string { return w.Name + "-copy" }

// World is all that users have asked for.
type World struct {
	Classes    map[string]*Class
	Namespaces map[string]*Namespace
	Workloads  map[string]*Workload // by namespace/name
}

// WorkloadOf returns the workload of a pod, or nil.
func (m *World) WorkloadOf(namespace, pod string) *Workload {
	name, _, _ := strings.Cut(pod, "-")
	return m.Workloads[namespace+"/"+name]
}

// Settle is to be called after each change. A workload that cannot have the class it asks for stays under its last one.
func (m *World) Settle() {
	for _, w := range m.Workloads {
		// A volume's options count only as a whole, so a mistake in one keeps the pod from moving to another class.
		if m.canUse(w, w.Class) && w.Typo != InClassName && (w.Typo != InPort || w.Form == Named) {
			w.held = w.Class
		}
		if w.held != "" && !m.Classes[w.held].Deleted {
			w.open = map[door]bool{}
			for _, d := range []door{{Friend, false}, {Friend, true}, {Stranger, false}, {Stranger, true}} {
				w.open[d] = m.MayAdmit(w, d.client, d.byNodePort)
			}
		}
	}
	classIsMissing := slices.ContainsFunc(slices.Collect(maps.Values(m.Classes)), func(c *Class) bool { return c.Deleted })
	for _, n := range m.Namespaces {
		n.Edited = n.Edited && classIsMissing
	}
}

func (m *World) canUse(w *Workload, class string) bool {
	c := m.Classes[class]
	return !c.Deleted && (!c.Reserved || m.Namespaces[w.Namespace].Granted)
}

// MayAdmit reports whether a client may reach a workload's pods, through a node port or else through a load balancer.
func (m *World) MayAdmit(w *Workload, client Client, byNodePort bool) bool {
	if w.held == "" {
		return false
	}
	c := m.Classes[w.held]
	switch {
	case c.Deleted:
		return (w.open[door{client, byNodePort}] || m.Namespaces[w.Namespace].Edited) && (byNodePort || w.Ranges.admit(client))
	case !m.canUse(w, w.held):
		return false
	case w.Ranges != Unrestricted && (c.Way != Own || byNodePort || !w.Ranges.admit(client)):
		return false
	case w.Override == Narrow && !byNodePort && client != Friend:
		return false
	case w.Override != NoOverride && c.Overrides == "Any":
		return true
	case c.Way.IsBalancer() && byNodePort:
		return c.NodePorts
	case c.Way.IsBalancer():
		return c.Ranges.admit(client)
	}
	return byNodePort && c.Way != Inside
}

// MustServe reports whether nothing is wrong with a workload, so that each of its pods must run, and must be reached at its
// address by all clients for which MayAdmit holds.
func (m *World) MustServe(w *Workload) bool {
	c := m.Classes[w.Class]
	switch {
	case !m.canUse(w, w.Class), w.Typo != NoTypo, m.Namespaces[w.Namespace].Full, c.Way.IsBalancer() && c.Ranges == Garbled, w.Ranges == Garbled:
		return false
	case w.Override != NoOverride && (w.Override != Narrow || c.Overrides == "None"), w.Group && m.Namespaces[w.Namespace].Picky:
		return false
	}
	return c.Way == Own || w.Ranges == Unrestricted && w.Override == NoOverride
}
