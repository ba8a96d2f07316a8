package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// The last part of the name of a figure that compares drivers.
const (
	Ours  = "ours"
	Floor = "floor"
	Retry = "retry"
	// Writes is the floor, with a plain client that makes the writes which no design could avoid.
	Writes = "writes"
)

// BalancerDelays are the seconds after which a load balancer answers. Each is just past a step of kubelet's backoff.
var BalancerDelays = []int{5, 35, 65}

// Figures holds samples by name. Times are in seconds, and memory is in MiB.
type Figures map[string][]float64

// Add appends a sample to a figure.
func (f Figures) Add(name string, sample float64) { f[name] = append(f[name], sample) }

func (f Figures) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f)) {
		fmt.Fprintf(&text, "%-40s median %-10.4g most %-10.4g of %d\n", name, *f.at(name, median), *f.at(name, most), len(f[name]))
	}
	return text.String()
}

type quantile float64

const (
	median quantile = 0.5
	p95    quantile = 0.95
	most   quantile = 1
)

// at returns a quantile of a figure, interpolated between its samples, or nil if it has not been measured.
func (f Figures) at(name string, q quantile) *float64 {
	sorted := slices.Sorted(slices.Values(f[name]))
	if len(sorted) == 0 {
		return nil
	}
	rank, part := math.Modf(float64(q) * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return new(below + part*(above-below))
}
