package report

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEveryMeasureHasARow(t *testing.T) {
	figures := Figures{"calls/writes": {7}, "calls/reads": {2}, "address/file": {0.02}}
	text := string(table(results{Rows: judge(figures)}))
	for _, m := range measures() {
		assert.Contains(t, text, "| "+m.title+" |")
	}
	assert.Contains(t, text, "| New volume: API writes | 7 |  |  | ≤ 8 | yes |")
	assert.Contains(t, text, "| New volume: API reads | 2 |  |  | ≤ 1 | **no** |")
	assert.Contains(t, text, "| Controller memory at 1,000 | not measured |  |  | ≤ 128 MiB | not measured |")
	assert.Contains(t, text, "| Address change to file change | 20 ms | not measured, write to watcher |  | ≤ 5× | not measured |")
}

func TestMedianHasItsSpreadAndARatioItsNoise(t *testing.T) {
	text := string(table(results{Rows: judge(Figures{
		"variant/shared": {0.50, 0.52, 0.56, 0.58, 0.60}, "variant/floor": {0.48, 0.50, 0.52, 0.58, 0.60},
		"address/file": {0.020, 0.021, 0.022}, "address/watch": {0.010, 0.010, 0.011},
	})}))
	assert.Contains(t, text, "| 0.56 s (0.52–0.58) | 0.52 s (0.50–0.58), floor | 1.08, within the noise | ≤ 1.05× | **no**, but the noise spans 0.")
	assert.Contains(t, text, "| 21 ms (20.5–21.5) | 10 ms (10–10.5), write to watcher | 2.10 | ≤ 5× | yes |")
}
