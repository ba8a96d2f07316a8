package report

import (
	"math/rand/v2"
	"slices"
)

// interval is a range of values.
type interval struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
}

func (i *interval) holds(value float64) bool { return i != nil && i.Low <= value && value <= i.High }

// spread returns the middle half of a figure's samples, or nil if it has only one.
func (f Figures) spread(name string) *interval {
	if len(f[name]) < 2 {
		return nil
	}
	return &interval{*f.at(name, 0.25), *f.at(name, 0.75)}
}

// noise returns the range in which the ratio of two figures would lie in 95 of 100 repetitions of the run. It estimates that by
// the bootstrap: it draws new sets of samples from the measured ones, with replacement. It is nil if there are too few.
func (f Figures) noise(figure, baseline string, q quantile) *interval {
	const repetitions, fewest = 2000, 3
	if len(f[figure]) < fewest || len(f[baseline]) < fewest {
		return nil
	}
	random := rand.New(rand.NewPCG(1, 1)) // The same samples must give the same table.
	draw := func(name string) float64 {
		drawn := slices.Clone(f[name])
		for i := range drawn {
			drawn[i] = f[name][random.IntN(len(drawn))]
		}
		return *Figures{name: drawn}.at(name, q)
	}
	ratios := Figures{}
	for range repetitions {
		ratios.Add("", draw(figure)/draw(baseline))
	}
	return &interval{*ratios.at("", 0.025), *ratios.at("", 0.975)}
}
