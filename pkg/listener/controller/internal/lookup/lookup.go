// Package lookup answers the questions that several reconcilers ask. It reads the store, and writes nothing.
package lookup

import (
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/dnswait"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Lookup is a store, with the settings that the answers depend on.
type Lookup struct {
	Settings exposure.Settings
	// Presets are the classes that the controller makes when they are missing.
	Presets []v1alpha1.ListenerClass

	store *store.Store
	dns   *dnswait.Waiter[loop.Waker]
}

// New returns a Lookup. It can answer questions about host names only after StartDNS.
func New(s *store.Store, settings exposure.Settings, presets []v1alpha1.ListenerClass) *Lookup {
	return &Lookup{Settings: settings, Presets: presets, store: s}
}
