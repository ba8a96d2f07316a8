//go:build integration

package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func TestNoHelmValueIsGoneOrNarrower(t *testing.T) {
	found := narrowings("values", valuesSchemaOf(t, lastRelease(t)), valuesSchemaOf(t, checkout))
	// The chart may require a new value for which it has a default, since no user has to supply that.
	released := defaultsOf(t, lastRelease(t))
	for name := range defaultsOf(t, checkout) {
		if _, existed := released[name]; !existed {
			path := "values." + name
			dot := strings.LastIndex(path, ".")
			found = missing(found, []string{fmt.Sprintf("%s now requires %q", path[:dot], path[dot+1:])})
		}
	}
	report(t, "values.schema.json", found)
}

func TestNoHelmDefaultHasChanged(t *testing.T) {
	current := defaultsOf(t, checkout)
	for name, value := range defaultsOf(t, lastRelease(t)).leaves() {
		assert.Equal(t, value, current[name], "the default of %s", name)
	}
}

// test/e2e/upgrade installs this file in a cluster.
func TestValuesFileOfTheReleaseIsAccepted(t *testing.T) {
	assert.Contains(t, render(t, checkout, "--values", filepath.Join(chartOf(lastRelease(t)), "values.yaml")), "kind: DaemonSet")
}

// A value that the schema admits and no template reads is gone too.
func TestEveryHelmValueStillHasAnEffect(t *testing.T) {
	const file = "testdata/other-values.yaml"
	others, byDefault := readValues(t, file), render(t, checkout)
	for name := range defaultsOf(t, lastRelease(t)).leaves() {
		other, ok := others[name]
		require.True(t, ok, "the release has the value %s; give it another than its default in %s", name, file)
		without, flags := byDefault, []string(nil)
		// A value such as serviceMonitor.interval counts only while its section is enabled.
		if section, _, _ := strings.Cut(name, "."); others[section+".enabled"] != "" && name != section+".enabled" {
			flags = []string{"--set", section + ".enabled=true"}
			without = render(t, checkout, flags...)
		}
		if render(t, checkout, append(flags, "--set-json", name+"="+other)...) == without {
			t.Errorf("setting %s to %s changes nothing", name, other)
		}
	}
}

func valuesSchemaOf(t *testing.T, tree string) field {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(chartOf(tree), "values.schema.json"))
	require.NoError(t, err)
	var root schema
	require.NoError(t, yaml.Unmarshal(text, &root)) // Unlike encoding/json, this evens out white space and the order of keys.
	return valuesField(&root)
}

// values holds the JSON at every path of a values file, such as "image" and "image.tag".
type values map[string]string

func defaultsOf(t *testing.T, tree string) values {
	t.Helper()
	return readValues(t, filepath.Join(chartOf(tree), "values.yaml"))
}

func readValues(t *testing.T, file string) values {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	text, err = yaml.YAMLToJSON(text)
	require.NoError(t, err)
	v := values{}
	v.add("", text)
	require.NotEmpty(t, v, "%s has no values", file)
	return v
}

func (v values) add(prefix string, text json.RawMessage) {
	var object map[string]json.RawMessage
	if json.Unmarshal(text, &object) != nil {
		return // Only an object has paths below it.
	}
	for key, value := range object {
		name := prefix + strings.ReplaceAll(key, ".", `\.`) // as --set-json takes it
		v[name] = string(value)
		v.add(name+".", value)
	}
}

// leaves returns the values that have no others below them.
func (v values) leaves() values {
	names, leaves := slices.Collect(maps.Keys(v)), maps.Clone(v)
	maps.DeleteFunc(leaves, func(name, _ string) bool {
		return slices.ContainsFunc(names, func(other string) bool { return strings.HasPrefix(other, name+".") })
	})
	return leaves
}
