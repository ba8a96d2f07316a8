//go:build cluster

// Package bench measures listener-csi beside two baselines. run.sh runs it, and package report judges the figures.
// Times depend on the machine, so most figures are judged by their ratio to a baseline from the same run.
// A benchmark fails when it cannot measure, never because a figure is high.
package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/listener-csi/listener-csi/test/bench/baseline"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

var (
	out    = flag.String("out", "", "the directory for the results")
	shrink = flag.Int("shrink", 1, "divide every count and delay by this")
)

const patience = 45 * time.Minute

var realNodes = []string{"node-1", "node-2"}

func shrunk(n int) int { return max(1, n/max(1, *shrink)) }

// nodeDir returns where this process finds a path under a node's /var.
func nodeDir(node string, path ...string) string {
	return filepath.Join(os.Getenv("CLUSTER_DIR"), node, filepath.Join(path...))
}

func newSpace(b *testing.B) *testcluster.Space {
	s := testcluster.New(b)
	s.Patience = patience
	return s
}

var installDrivers = sync.OnceValue(func() error {
	config, err := testcluster.Config()
	if err != nil {
		return err
	}
	nodes := map[string]string{}
	for _, node := range realNodes {
		nodes[node] = nodeDir(node, "lib")
	}
	for _, d := range []baseline.Driver{baseline.Floor, baseline.Retry} {
		if err := d.Start(context.Background(), config, nodes); err != nil {
			return err
		}
	}
	return testcluster.Install()
})

// onRealNodes returns a namespace, once every kubelet knows all three drivers.
func onRealNodes(b *testing.B) *testcluster.Space {
	require.NoError(b, installDrivers())
	s := newSpace(b)
	for _, node := range realNodes {
		testcluster.Await(s, node, func(c *assert.CollectT, n *storagev1.CSINode) { assert.Len(c, n.Spec.Drivers, len(drivers)) })
	}
	return s
}

// record adds figures to the results, in place of earlier ones of the same names.
func record(b *testing.B, figures report.Figures) {
	b.Helper()
	require.NoError(b, report.Add(*out, describeMachine(b), figures))
	fmt.Print(figures)
}
