package main

import (
	"bufio"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func build(t *testing.T, env ...string) string {
	t.Helper()
	// Go's cache of test results does not see what the compiler reads, and the tests call little of this code themselves.
	_, err := os.ReadDir(".")
	require.NoError(t, err)
	program := filepath.Join(t.TempDir(), "launcher")
	compiler := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, ".")
	compiler.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, env)
	out, err := compiler.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return program
}

const oddItem = " \\u0041 \\ 'a' \"$(id)\" ${listener.address} $${x} <ü😀>\t=\\"

// newVolume writes a volume as the node plugin does, and returns the path of its launcher.
func newVolume(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	address := v1alpha1.IngressAddress{Address: "2001:db8::4", AddressType: "IP", Ports: map[string]int32{"ui-http": 31080}}
	_, err := volumefiles.Write(dir, volumefiles.Content{
		Entry: &v1alpha1.PodListener{IngressAddresses: []v1alpha1.IngressAddress{address}},
		Extras: v1alpha1.VolumeExtras{
			Members: []v1alpha1.GroupMember{{Name: "a", IngressAddress: address}, {Name: "b", IngressAddress: address}},
			Lists:   map[string]v1alpha1.ShapedList{"odd": {Items: map[string]string{"a": oddItem, "b": oddItem}, Separator: "\n"}},
		},
	})
	require.NoError(t, err)
	require.NoError(t, volumefiles.CopyLauncher(dir, build(t)))
	return filepath.Join(dir, "run")
}

func TestLauncher(t *testing.T) {
	run := newVolume(t)
	launch := func(env []string, args ...string) (output string, status int) {
		cmd := exec.CommandContext(t.Context(), run, args...)
		cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
		out, _ := cmd.CombinedOutput() // The status tells.
		return string(out), cmd.ProcessState.ExitCode()
	}

	t.Run("it fills the arguments and the environment", func(t *testing.T) {
		out, status := launch([]string{"URL=http://${listener.endpoint.ui-http}/", "LISTENER_ADDRESS=stale"},
			"sh", "-c", `echo "$1|$2|$URL|$LISTENER_ADDRESS"; exit 3`, "-", "${listener.port.ui-http} $(id)", "$${listener.x}")
		assert.Equal(t, "31080 $(id)|${listener.x}|http://[2001:db8::4]:31080/|2001:db8::4\n", out)
		assert.Equal(t, 3, status)
	})

	t.Run("a shaped list stays text", func(t *testing.T) {
		out, _ := launch([]string{"COPY=${listener.list.odd}"}, "sh", "-c", `printf '%s|' "$1" "$COPY" "$LISTENER_LIST_ODD"`, "-", "${listener.list.odd}")
		assert.Equal(t, strings.Repeat(oddItem+"\n"+oddItem+"|", 3), out)
	})

	// Kubernetes pastes a variable into arguments and into other variables where they have $(PASSWORD).
	t.Run("a password passes untouched", func(t *testing.T) {
		for _, password := range []string{"x7$${Qp", "$${", "${listener.", "a${listener.b", "a$${listener.", `${listener.#"}`, "$${HOME}", "\xff$$"} {
			out, status := launch([]string{"PASSWORD=" + password, "URL=me:" + password + "@${listener.port.ui-http}"},
				"sh", "-c", `printf '%s|' "$PASSWORD" "$URL" "$@"`, "-", "--password="+password, password+"@${listener.port.ui-http}", "${listener.port.ui-http}")
			assert.Equal(t, strings.ReplaceAll("*|me:*@31080|--password=*|*@31080|31080|", "*", password), out)
			assert.Zero(t, status, password)
		}
	})

	t.Run("an escape still stands for its text", func(t *testing.T) {
		out, _ := launch([]string{"TEXT=$${listener.address} $${listener.x}"}, "sh", "-c", `echo "$TEXT $1"`, "-", "$${HOME}")
		assert.Equal(t, "${listener.address} ${listener.x} ${HOME}\n", out)
	})

	t.Run("no error quotes a variable's value", func(t *testing.T) {
		for _, row := range []struct{ password, argument, message string }{
			{"${listener.hunter2}", "${listener.hunter2}", "in the variable PASSWORD"},
			{"${listener.address hunter2${listener.address", "", "in the variable PASSWORD"},
			{"${listener.hunter2", "{password: ${listener.hunter2}", "in the container's command or args"},
			{"hunter2", "${listener.address/?password=hunter2", "has no closing brace"},
			{"hunter2", "${listener.address --password hunter2", "has no closing brace"},
			{"hunter2", "${listener.address/hunter2/${listener.address}", "is not a known placeholder"},
		} {
			out, status := launch([]string{"PASSWORD=" + row.password}, "true", row.argument)
			assert.Contains(t, out, row.message)
			assert.Contains(t, out, "use one of listener.address")
			assert.NotContains(t, out, "hunter2")
			assert.Equal(t, 125, status, out)
		}
	})

	t.Run("it sets what listener.env sets", func(t *testing.T) {
		const show = "env | grep ^LISTENER_ | sort"
		got, _ := launch(nil, "sh", "-c", show)
		want, err := exec.CommandContext(t.Context(), "env", "-i", "PATH="+os.Getenv("PATH"), "sh", "-c", ". "+filepath.Dir(run)+"/listener.env; "+show).Output()
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
		assert.Contains(t, got, "LISTENER_ENDPOINTS_UI_HTTP=[2001:db8::4]:31080,[2001:db8::4]:31080\n")
	})

	t.Run("the program takes its place, and gets its signals", func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), run, "sh", "-c", "echo $$; exec sleep 600")
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		pid, err := bufio.NewReader(stdout).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, strconv.Itoa(cmd.Process.Pid)+"\n", pid)
		require.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.EqualError(t, cmd.Wait(), "signal: terminated")
	})

	t.Run("it explains its failures", func(t *testing.T) {
		for _, row := range []struct {
			env, args []string
			status    int
			message   string
		}{
			{nil, nil, 125, "no program is given"},
			{nil, []string{"echo", "${listener.port.htp}"}, 125, `in the container's command or args: "${listener.port.htp}" is not a known placeholder; use one of`},
			{[]string{"URL=${listener.url}"}, []string{"echo"}, 125, "in the variable URL"},
			{nil, []string{"no-such-server"}, 127, "give its full path"},
			{nil, []string{"/no/such/server"}, 127, "give its full path"},
			{nil, []string{filepath.Dir(run) + "/listener.env"}, 126, "permission denied"},
		} {
			out, status := launch(row.env, row.args...)
			assert.Contains(t, out, row.message)
			assert.Equal(t, row.status, status, out)
		}
	})
}

// It is copied into volumes and must run in any image, so it needs no library, and a careless import must not double it.
func TestLauncherIsStaticAndSmall(t *testing.T) {
	program := build(t, "GOOS=linux")
	file, err := elf.Open(program)
	require.NoError(t, err)
	defer file.Close()
	assert.False(t, slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }))
	info, err := os.Stat(program)
	require.NoError(t, err)
	assert.Less(t, info.Size(), int64(1800<<10))
}
