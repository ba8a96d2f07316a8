package exposure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPresets(t *testing.T) {
	for preset, want := range map[string]map[string]string{
		"ephemeral-nodes": {"cluster-internal": "ClusterIP", "external-unstable": "NodePort", "external-stable": "LoadBalancer"},
		" Stable-Nodes":   {"cluster-internal": "ClusterIP", "external-unstable": "NodePort", "external-stable": "NodePort, pinned"}, //nolint:gocritic // As people type it.
		"none":            {},
	} {
		classes, err := Preset(preset)
		require.NoError(t, err)
		got := map[string]string{}
		for _, class := range classes {
			if got[class.Name] = string(class.Spec.ServiceType); Pins(&class) {
				got[class.Name] += ", pinned"
			}
		}
		assert.Equal(t, want, got, preset)
	}
	_, err := Preset("stable")
	assert.ErrorContains(t, err, `"stable" is not known; use ephemeral-nodes, stable-nodes or none`)
}
