// Package class makes the ListenerClasses of the preset, and maintains those of the Helm value listenerClasses.
package class

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
)

// Add adds a loop for each of the two.
func Add(runner *loop.Runner, s *store.Store, w *write.Writer, answers *lookup.Lookup, classes exposure.DeclaredClasses) error {
	presets := &presetReconciler{store: s, write: w, lookup: answers, timers: runner.NewTimers(), seen: map[string]types.UID{}}
	declared := &declaredReconciler{store: s, write: w, timers: runner.NewTimers(), declared: classes}
	return runner.Add(presets.spec(), declared.spec())
}
