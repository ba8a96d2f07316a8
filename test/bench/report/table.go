package report

import (
	"bytes"
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// row is a measure with its figures, in its own unit.
type row struct {
	Measure  string   `json:"measure"`
	Unit     string   `json:"unit,omitempty"`
	Value    *float64 `json:"value"` // nil if it has not been measured
	Baseline *float64 `json:"baseline,omitempty"`
	Against  string   `json:"against,omitempty"`
	Ratio    *float64 `json:"ratio,omitempty"`
	Model    *float64 `json:"retryModel,omitempty"`
	Target   *float64 `json:"target,omitempty"`
	Met      *bool    `json:"met,omitempty"`

	// The spreads are the middle halves of the samples. They are given only beside a median.
	Spread         *interval `json:"spread,omitempty"`
	BaselineSpread *interval `json:"baselineSpread,omitempty"`
	Noise          *interval `json:"noise,omitempty"` // of the ratio
}

// judge returns a row for each measure. One that lacks its figure or its baseline is not judged.
func judge(figures Figures) []row {
	var rows []row
	for _, m := range measures() {
		read := func(name string) *float64 {
			value := figures.at(name, m.quantile)
			if value != nil && m.unit == "ms" {
				*value *= 1000
			}
			return value
		}
		r := row{Measure: m.title, Unit: m.unit, Value: read(m.figure), Baseline: read(m.baseline), Against: m.against, Model: read(m.model), Target: m.target}
		if m.quantile == median {
			r.Spread, r.BaselineSpread = inUnit(figures.spread(m.figure), m.unit), inUnit(figures.spread(m.baseline), m.unit)
		}
		judged := r.Value
		if m.baseline != "" {
			if r.Value != nil && r.Baseline != nil && *r.Baseline != 0 {
				r.Ratio, r.Noise = new(*r.Value / *r.Baseline), figures.noise(m.figure, m.baseline, m.quantile)
			}
			judged = r.Ratio
		}
		if m.target != nil && judged != nil {
			r.Met = new(*judged <= *m.target)
		}
		rows = append(rows, r)
	}
	return rows
}

func inUnit(seconds *interval, unit string) *interval {
	if seconds == nil || unit != "ms" {
		return seconds
	}
	return &interval{seconds.Low * 1000, seconds.High * 1000}
}

func table(r results) []byte {
	var text bytes.Buffer
	m := r.Machine
	fmt.Fprintf(&text, "%d cores (%s, %s), %d MiB; Kubernetes %s; %s\n\n", m.Cores, m.CPU, m.Arch, m.MemoryMiB, m.Kubernetes, m.Go)
	text.WriteString("| Measure | listener-csi | Baseline | Ratio | Target | Met | Retry model |\n|---|--:|---|--:|--:|---|--:|\n")
	for _, row := range r.Rows {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(row.cells(), " | "))
	}
	return text.Bytes()
}

const notMeasured = "not measured"

func (r row) cells() []string {
	var baseline, ratio, target, met string
	targetUnit := " " + r.Unit
	if r.Against != "" {
		baseline, targetUnit = cmp.Or(amount(r.Baseline, r.Unit), notMeasured)+between(r.BaselineSpread)+", "+r.Against, "×"
	}
	if r.Ratio != nil {
		ratio = fmt.Sprintf("%.2f", *r.Ratio)
	}
	if r.Noise.holds(1) { // Another run might as well find the baseline on the other side.
		ratio += ", within the noise"
	}
	if r.Target != nil {
		target = strings.TrimSpace(fmt.Sprintf("≤ %g%s", *r.Target, targetUnit))
		switch {
		case r.Met == nil:
			met = notMeasured
		case *r.Met:
			met = "yes"
		default:
			met = "**no**"
		}
		if r.Noise.holds(*r.Target) {
			met += fmt.Sprintf(", but the noise spans %.2f–%.2f", r.Noise.Low, r.Noise.High)
		}
	}
	return []string{r.Measure, cmp.Or(amount(r.Value, r.Unit), notMeasured) + between(r.Spread), baseline, ratio, target, met, amount(r.Model, r.Unit)}
}

func between(spread *interval) string {
	if spread == nil {
		return ""
	}
	return fmt.Sprintf(" (%s–%s)", amount(&spread.Low, ""), amount(&spread.High, ""))
}

// amount gives about three digits, and a count as it is.
func amount(value *float64, unit string) string {
	if value == nil {
		return ""
	}
	decimals := 2
	switch {
	case *value >= 100 || *value == float64(int(*value)):
		decimals = 0
	case *value >= 10:
		decimals = 1
	}
	return strings.TrimSpace(strconv.FormatFloat(*value, 'f', decimals, 64) + " " + unit)
}
