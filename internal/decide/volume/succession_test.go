package volume

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestNextEntry(t *testing.T) {
	running, fresh := Reader{Running: true, Now: fixture.Now}, Reader{Fresh: true, Now: fixture.Now}
	for _, row := range []struct {
		name, history, want, startedWith string
		reader                           Reader
		outdated                         bool
	}{
		{name: "reordered", reader: running, history: "a b | b a", want: "a b"},
		{name: "added", reader: running, history: "b | a b", want: "b a", startedWith: "b"},
		{name: "replaced", reader: running, history: "a | b", want: "b", startedWith: "a", outdated: true},
		{name: "replaced twice", reader: running, history: "a | b | c", want: "c", startedWith: "a", outdated: true},
		{name: "and back", reader: running, history: "a | b | a", want: "a"},
		{name: "one of two is gone", reader: running, history: "a b | a", want: "a", startedWith: "a b", outdated: true},
		{name: "another port", reader: running, history: "a | a:81", want: "a:81", startedWith: "a", outdated: true},
		{name: "before the pod has started", reader: fresh, history: "a | b", want: "b"},
	} {
		t.Run(row.name, func(t *testing.T) {
			var entry v1alpha1.PodListener
			for step := range strings.SplitSeq(row.history, "|") {
				entry = NextEntry(entry, fixture.EntryAt(t, step), row.reader)
			}
			assert.Equal(t, fixture.EntryAt(t, row.want).IngressAddresses, entry.IngressAddresses)
			assert.ElementsMatch(t, fixture.EntryAt(t, row.startedWith).IngressAddresses, entry.StartedWith)
			assert.Equal(t, row.outdated, Outdated(entry))
		})
	}
}
