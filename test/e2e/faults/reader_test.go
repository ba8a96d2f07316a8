//go:build cluster

package faults

import (
	"os"
	"path/filepath"

	"github.com/listener-csi/listener-csi/test/testcluster"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkReaders checks that the readers have read while their files changed, and have seen only whole values.
func (r *run) checkReaders() {
	reports, err := filepath.Glob(filepath.Join(r.reads, "*"))
	require.NoError(r.T, err)
	pods := len(r.sets) * replicas
	require.Greater(r.T, len(reports), pods, "no pod was replaced")
	var reads testcluster.Reads
	readers := 0
	for _, report := range reports {
		content, err := os.ReadFile(report)
		require.NoError(r.T, err)
		before := reads.Count
		reads.Add(string(content))
		if reads.Count > before { // A pod may be ended before its reader gets that far.
			readers++
		}
	}
	assert.Empty(r.T, reads.Broken)
	assert.GreaterOrEqual(r.T, readers, pods, "the pods that still run have not all read")
	// checkAtRest alone has changed the address of the Listener "shared" twice, under each of its pods.
	assert.GreaterOrEqual(r.T, reads.Changes, 2*replicas, "the readers have not seen their files change")
	r.T.Logf("%d readers made at least %d reads and saw %d changes", readers, reads.Count, reads.Changes)
}
