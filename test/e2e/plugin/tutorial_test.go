//go:build cluster

package plugin

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// TestTutorial types the commands of the console blocks in docs/tutorial.md into one shell, in order. Each command
// must print what the page shows below it, by these rules:
//
//   - Blank lines and the width of spaces do not count, and a line "..." stands for any number of lines.
//   - A value of a kind in the table varyingValues stands for any value of that kind.
//   - A node port stands for any node port, but for the same one wherever the page repeats it.
//   - A command that only reads is repeated until its output fits. Any other command gets one try.
//   - The exit code is 0, or 1 where the page shows that `why` finds a cause.
func TestTutorial(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(testcluster.Path("docs/tutorial.md"))
	require.NoError(t, err)
	steps := tutorialSteps(t, string(page))
	require.NotEmpty(t, steps)
	require.Len(t, steps, strings.Count(string(page), "\n$ "), "a command stands outside the console blocks, and would not be run")

	s := testcluster.New(t).In("tutorial") // The page itself makes this namespace, and deletes it.
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := s.TryKubectl("get", "pods,pvc,services,listeners,podlisteners,events", "-o", "wide")
			t.Log("\n" + state)
			_, _ = s.TryKubectl("delete", "namespace", s.Name, "--wait=false")
		}
	})

	sh, ports := startShell(t), nodePorts{}
	for _, step := range steps {
		deadline := time.Now().Add(s.Patience)
		for {
			printed, code := sh.run(step.command)
			if code == step.exitCode() && outputFits(step.shown, printed, ports) {
				break
			}
			if !readOnlyCommand.MatchString(step.command) || time.Now().After(deadline) {
				t.Fatalf("docs/tutorial.md:%d: %s\nThe page shows, with exit code %d:\n%s\nThe command printed, with exit code %d:\n%s\nThe page's node ports stand for: %v",
					step.line, step.command, step.exitCode(), step.shown, code, printed, ports)
			}
			time.Sleep(500 * time.Millisecond)
		}
	}
}

// The rules must let through what varies, and nothing else. Otherwise TestTutorial would pass on a page that is wrong.
func TestTutorialOutputRules(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		shown, printed string
		fits           bool
	}{
		"other spacing":            {"a   b\n\nc", "  a b\nc\n", true},
		"another address and age":  {"198.18.0.11 9s", "10.0.0.7 2m3s", true},
		"lines left out":           {"...\nb\n...", "a\na\nb", true},
		"a new node port":          {"http=30712", "http=32001", true},
		"the same node port":       {"http=31035", "http=30500", true},
		"a node port that changed": {"http=31035", "http=30501", false},
		"one node port for two":    {"30712 30712", "32001 32002", false},
		"another container port":   {"8080", "8081", false},
		"another word":             {"web-0 True", "web-0 False", false},
		"no address":               {"at 198.18.0.11", "at <none>", false},
		"one line more":            {"a", "a\nb", false},
		"one line fewer":           {"a\nb", "a", false},
		"only a part of a line":    {"...\nb\n...", "ab", false},
		"output where none is due": {"", "error", false},
	} {
		assert.Equal(t, c.fits, outputFits(c.shown, c.printed, nodePorts{"31035": "30500"}), name)
	}
}

// tutorialStep is one command of the page, and the output that the page shows for it.
type tutorialStep struct {
	line           int
	command, shown string
}

func (s tutorialStep) exitCode() int {
	if strings.Contains(s.shown, "\nCause: ") {
		return 1
	}
	return 0
}

var readOnlyCommand = regexp.MustCompile(`^(outside )?(curl|kubectl (get|describe|exec|listener)) `)

// tutorialSteps reads the console blocks of a page. A command follows "$ ", and goes on to the end of its
// here-document if it has one.
func tutorialSteps(t *testing.T, page string) []tutorialStep {
	t.Helper()
	var steps []tutorialStep
	var inBlock, inHereDocument bool
	for i, line := range strings.Split(page, "\n") {
		switch {
		case !inBlock:
			inBlock = line == "```console"
		case inHereDocument:
			steps[len(steps)-1].command += "\n" + line
			inHereDocument = line != "END"
		case line == "```":
			inBlock = false
		case strings.HasPrefix(line, "$ "):
			steps = append(steps, tutorialStep{line: i + 1, command: strings.TrimPrefix(line, "$ ")})
			inHereDocument = strings.HasSuffix(line, "<<'END'")
		default:
			require.NotEmpty(t, steps, "line %d is output, and no command comes before it", i+1)
			steps[len(steps)-1].shown += line + "\n"
		}
	}
	require.False(t, inBlock, "the last console block or its here-document does not end")
	return steps
}

const (
	uidPattern      = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	addressPattern  = `\d+\.\d+\.\d+\.\d+`
	nodePortPattern = `3[0-2]\d{3}`
)

// varyingValues are the values that differ from run to run: how to find one on the page, and what a command may
// print in its place. No pattern may have a capturing group.
var varyingValues = []struct{ shown, printed string }{
	{uidPattern, uidPattern},
	{addressPattern, addressPattern},
	{`node-\d`, `node-\d`},
	{`listener-controller-\w+-\w+`, `listener-controller-\w+-\w+`},
	{`listener-csi-node-\w+`, `listener-csi-node-\w+`},
	{`deleted from tutorial namespace`, `deleted(?: from tutorial namespace)?`}, // An older kubectl names no namespace.
	// An age. That of an Event also says how often the Event was repeated.
	{`\d+[sm]`, `(?:\d+[smh])+(?: \(x\d+ over \w+\))?`},
	// The list of the cluster's classes, to which other tests add their own.
	{`cluster-internal, external-stable, external-unstable`, `.*cluster-internal, .*external-stable, .*external-unstable.*`},
}

// nodePorts holds the real node port that each one on the page stands for.
type nodePorts map[string]string

// outputFits reports whether a command has printed what the page shows. If so, it adds the new node ports to known.
func outputFits(shown, printed string, known nodePorts) bool {
	pattern, shownPorts := outputPattern(shown)
	match := pattern.FindStringSubmatch(squeezeSpace(printed))
	if match == nil {
		return false
	}
	ports := maps.Clone(known)
	for i, shownPort := range shownPorts {
		printedPort := match[i+1]
		if earlier, seen := ports[shownPort]; seen && earlier != printedPort {
			return false
		}
		ports[shownPort] = printedPort
	}
	maps.Copy(known, ports)
	return true
}

// outputPattern turns output on the page into a pattern. It also returns the node ports in that output, for each of
// which the pattern has a group.
func outputPattern(shown string) (*regexp.Regexp, []string) {
	var pattern strings.Builder
	var ports []string
	for line := range strings.Lines(squeezeSpace(shown)) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
			continue
		}
		for line != "" {
			part, partPattern := nextPart(line)
			if partPattern == nodePortPattern {
				ports = append(ports, part)
				partPattern = "(" + partPattern + ")"
			}
			pattern.WriteString(partPattern)
			line = line[len(part):]
		}
	}
	return regexp.MustCompile("^" + pattern.String() + "$"), ports
}

var wordOrCharacter = regexp.MustCompile(`(?s)^(?:\w+|.)`)

// nextPart returns the varying value, the word or the single character that text starts with, and a pattern for it.
func nextPart(text string) (part, pattern string) {
	leading := func(value string) string { return regexp.MustCompile(`^(?:` + value + `)\b`).FindString(text) }
	for _, value := range varyingValues {
		if found := leading(value.shown); found != "" {
			return found, value.printed
		}
	}
	if found := leading(nodePortPattern); found != "" {
		return found, nodePortPattern
	}
	part = wordOrCharacter.FindString(text)
	return part, regexp.QuoteMeta(part)
}

// squeezeSpace drops blank lines, leaves one space between words, and ends each line with a newline.
func squeezeSpace(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			out.WriteString(strings.Join(words, " ") + "\n")
		}
	}
	return out.String()
}

// shell is one bash at the root of the repository. A command sees the functions and variables of earlier ones.
type shell struct {
	t      *testing.T
	input  io.Writer
	output *bufio.Scanner
}

func startShell(t *testing.T) shell {
	t.Helper()
	// A command with an unclosed quote would wait for more input for ever.
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash")
	cmd.Dir, cmd.Stderr = testcluster.Path("."), os.Stderr
	input, err := cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.
	return shell{t: t, input: input, output: bufio.NewScanner(output)}
}

// run returns what a terminal would show for a command, and the command's exit code.
func (s shell) run(command string) (string, int) {
	s.t.Helper()
	const marker = "the command has ended with "
	_, err := fmt.Fprintf(s.input, "{\n%s\n} </dev/null 2>&1\nprintf '\\n%s%%d\\n' $?\n", command, marker)
	require.NoError(s.t, err)
	var printed strings.Builder
	for s.output.Scan() {
		if text, ended := strings.CutPrefix(s.output.Text(), marker); ended {
			code, err := strconv.Atoi(text)
			require.NoError(s.t, err)
			return printed.String(), code
		}
		printed.WriteString(s.output.Text() + "\n")
	}
	s.t.Fatalf("the shell ended during %s (%v), after it had printed:\n%s", command, s.output.Err(), &printed)
	return "", 0
}
