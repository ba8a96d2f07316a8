package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// execute gives the plugin a kubeconfig that does not exist, so that it reaches no server.
func execute(t *testing.T, args ...string) (code int, stdout, stderr string) {
	t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	args = append([]string{args[0], "--kubeconfig", filepath.Join(t.TempDir(), "none")}, args[1:]...)
	return run(t.Context(), "v1.2.3", args, streams), out.String(), errOut.String()
}

func TestBadInputNamesTheFix(t *testing.T) {
	for line, want := range map[string]string{
		"endpoints -o xml":               "use one of wide, json, yaml, env, properties, hadoop-xml",
		"endpoints hbase":                "-l app.kubernetes.io/instance=hbase",
		"endpoints -l a=(":               "write key=value",
		"endpoints --timeout 1s":         "add --wait",
		"endpoints --wait --timeout -1s": "0 to wait for ever",
		"endpoints --probe-timeout 0":    "must be positive",
		"endpoints --wat":                "see 'kubectl listener endpoints --help'",
		"endpoints -o JSON -l a=b,":      "read the kubeconfig", // The flags are good.
		"exposure data":                  "as in -n data, or use -A",
		"exposure -o env":                "use one of wide, json, yaml",
		"ca data":                        "give a namespace with -n",
		"ca --group=":                    "leave it out for the roots of the namespace",
		"why":                            "the name of one pod",
		"why deployment/web":             "write NAME or pod/NAME",
		"why web -o env":                 "use one of json, yaml",
		"check external-stable":          "write --class external-stable",
		"check --class ,":                "leave it out to check all",
		"check --timeout 0":              "must be positive",
		"check -o wide":                  "use one of json, yaml",
		"endpionts":                      "Did you mean this?\n\tendpoints",
	} {
		code, stdout, stderr := execute(t, strings.Fields(line)...)
		assert.Equal(t, exitError, code, line)
		assert.Empty(t, stdout, line)
		assert.Contains(t, stderr, want, line)
	}
}

func TestVersion(t *testing.T) {
	code, stdout, _ := execute(t, "version")
	assert.Zero(t, code)
	assert.Equal(t, "kubectl-listener v1.2.3\n", stdout)
}

func TestHelpHasExamples(t *testing.T) {
	for _, command := range []string{"endpoints", "exposure", "ca", "why", "check", "version"} {
		_, stdout, _ := execute(t, command, "--help")
		assert.Regexp(t, `(?s)Examples:.*kubectl listener `+command+`.*--context`, stdout)
	}
}

func TestCompletesFormats(t *testing.T) {
	_, stdout, _ := execute(t, "__complete", "endpoints", "-o", "h")
	assert.Equal(t, "hadoop-xml\n:4\n", stdout)
}
