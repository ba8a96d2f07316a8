// Package report judges the benchmark's figures against their targets, and writes them as JSON, a table and a plot.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
)

// Machine is where the figures were measured.
type Machine struct {
	CPU        string `json:"cpu"`
	Arch       string `json:"arch"`
	Cores      int    `json:"cores"`
	MemoryMiB  int    `json:"memoryMiB"`
	Kubernetes string `json:"kubernetes"`
	Go         string `json:"go"`
}

type results struct {
	Machine Machine `json:"machine"`
	Rows    []row   `json:"rows"`
	Figures Figures `json:"figures"`
}

// Add merges figures into the results in dir, and writes results.json, table.md and plot.svg anew.
func Add(dir string, machine Machine, figures Figures) error {
	path := filepath.Join(dir, "results.json")
	r := results{Figures: Figures{}}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &r)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the earlier results (delete %s to start afresh): %w", path, err)
	}
	maps.Copy(r.Figures, figures)
	r.Machine, r.Rows = machine, judge(r.Figures)
	if text, err = json.MarshalIndent(r, "", " "); err != nil {
		return fmt.Errorf("encode the results: %w", err)
	}
	write := func(name string, content []byte) error {
		return os.WriteFile(filepath.Join(dir, name), content, 0o644) // Root writes them, for the user to read.
	}
	return errors.Join(write("results.json", text), write("table.md", table(r)), write("plot.svg", plot(r.Figures)))
}
