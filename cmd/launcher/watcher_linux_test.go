package main

import (
	"bufio"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/listener-csi/listener-csi/internal/volumecontent"
)

const (
	asCommand = "as-a-containers-command"
	patience  = time.Minute

	// A signal ends the shell's read, and so does the end of its input.
	printSignals = `trap 'echo got HUP; again=1' HUP; trap 'echo got USR1; again=1' USR1; echo ready; while again=; read -r _ || [ "$again" ]; do :; done`
)

// Only root could make a container, so the test program stands in for a launcher that is the first process of one.
func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == asCommand {
		exit(launch(os.Args[2], os.Args[3:], func() bool { return true }))
	}
	m.Run()
}

// server is a process that was started through the launcher.
type server struct {
	*exec.Cmd
	t      *testing.T
	input  io.WriteCloser
	output *os.File // for stdout and stderr
	lines  *bufio.Reader
}

func start(t *testing.T, command ...string) server {
	t.Helper()
	s := server{Cmd: exec.CommandContext(t.Context(), command[0], command[1:]...), t: t}
	output, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	s.output, s.lines, s.Stdout, s.Stderr = output, bufio.NewReader(output), writer, writer
	s.input, err = s.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, s.Start())
	t.Cleanup(func() { _, _ = s.Wait(), output.Close() })
	return s
}

func (s server) read(within time.Duration) (string, error) {
	require.NoError(s.t, s.output.SetReadDeadline(time.Now().Add(within)))
	return s.lines.ReadString('\n')
}

func (s server) expect(text string) {
	s.t.Helper()
	line, err := s.read(patience)
	require.NoError(s.t, err, "while waiting for %q", text)
	require.Contains(s.t, line, text)
}

// expectSilence gives the watcher twice the time that it needs to send a signal.
func (s server) expectSilence() {
	s.t.Helper()
	line, err := s.read(4 * pause)
	require.ErrorIs(s.t, err, os.ErrDeadlineExceeded, line)
}

func (s server) children() []string {
	entries, err := os.ReadDir("/proc")
	require.NoError(s.t, err)
	var children []string
	for _, entry := range entries {
		if strings.Contains(procFile(entry.Name(), "status"), "\nPPid:\t"+strconv.Itoa(s.Process.Pid)+"\n") {
			children = append(children, entry.Name())
		}
	}
	return children
}

// change gives the volume of a launcher a new generation, which names a signal unless that is "".
func change(t *testing.T, run, signalName string) {
	t.Helper()
	volume, generation := filepath.Dir(run), rand.Text()
	require.NoError(t, os.Mkdir(filepath.Join(volume, generation), 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(volume, generation, volumecontent.PropertiesFile), []byte("listener.address=a\n"), 0o644))
	if signalName != "" {
		require.NoError(t, os.WriteFile(filepath.Join(volume, generation, volumecontent.SignalFile), []byte(signalName), 0o644))
	}
	require.NoError(t, os.Symlink(generation, filepath.Join(volume, "next")))
	require.NoError(t, os.Rename(filepath.Join(volume, "next"), filepath.Join(volume, dataLink)))
}

func TestWatcher(t *testing.T) {
	// Under nohup the servers would inherit that SIGHUP is ignored, and a shell cannot trap it then. A handler is not inherited.
	_, stop := signal.NotifyContext(t.Context(), syscall.SIGHUP)
	defer stop()
	run := newVolume(t)
	serve := func(t *testing.T, command ...string) server {
		return start(t, slices.Concat([]string{os.Args[0], asCommand, run}, command)...)
	}

	t.Run("each change brings the signal that the volume names then", func(t *testing.T) {
		change(t, run, "SIGHUP")
		s := serve(t, "sh", "-c", printSignals)
		s.expect("ready")
		s.expectSilence()
		change(t, run, "SIGHUP")
		s.expect("got HUP")
		s.expectSilence()
		change(t, run, "")
		s.expectSilence()
		change(t, run, "SIGNEW")
		s.expect("cannot send SIGNEW")
		change(t, run, "SIGUSR1")
		s.expect("got USR1")
	})

	t.Run("a change while the launcher reads the settings is not missed", func(t *testing.T) {
		change(t, run, "SIGHUP")
		settings := filepath.Join(filepath.Dir(run), dataLink, volumecontent.PropertiesFile)
		require.NoError(t, os.Remove(settings))
		require.NoError(t, syscall.Mkfifo(settings, 0o644))
		s := serve(t, "sh", "-c", printSignals)
		beingRead, err := os.OpenFile(settings, os.O_WRONLY, 0)
		require.NoError(t, err)
		change(t, run, "SIGHUP")
		require.NoError(t, beingRead.Close())
		for line := ""; line != "got HUP\n"; {
			line, err = s.read(patience)
			require.NoError(t, err)
		}
	})

	t.Run("a server that is still starting gets its signal later", func(t *testing.T) {
		change(t, run, "SIGHUP")
		s := serve(t, "sh", "-c", "trap : USR1; echo starting; read -r _; "+printSignals)
		s.expect("starting")
		change(t, run, "SIGHUP")
		s.expect("the server gets SIGHUP as soon as it handles that signal")
		s.expectSilence()
		_, err := io.WriteString(s.input, "\n")
		require.NoError(t, err)
		s.expect("ready")
		s.expect("got HUP")
	})

	t.Run("a server needs no handler if it blocks the signal, or waits for it", func(t *testing.T) {
		program := filepath.Join(t.TempDir(), "sigwait")
		out, err := exec.CommandContext(t.Context(), "cc", "-o", program, "testdata/sigwait.c").CombinedOutput()
		require.NoError(t, err, "%s", out)
		change(t, run, "SIGHUP")
		s := serve(t, program)
		for _, state := range []string{"blocking", "waiting"} {
			s.expect(state)
			change(t, run, "SIGHUP")
			s.expect("got HUP")
		}
	})

	t.Run("it keeps out of the server's way, and ends with it", func(t *testing.T) {
		change(t, run, "SIGHUP")
		s := serve(t, "sh", "-c", "echo $$; read -r _")
		s.expect(strconv.Itoa(s.Process.Pid))
		require.Len(t, s.children(), 1)
		watcher := s.children()[0]
		pid, err := strconv.Atoi(watcher)
		require.NoError(t, err)
		session, err := unix.Getsid(pid)
		require.NoError(t, err)
		assert.Equal(t, pid, session)

		change(t, run, "SIGHUP")
		s.expect("as soon as")
		stdout, err := os.Readlink("/proc/" + watcher + "/fd/1")
		require.NoError(t, err)
		assert.Equal(t, os.DevNull, stdout)
		require.NoError(t, s.input.Close())
		_, err = s.read(patience)
		assert.ErrorIs(t, err, io.EOF, "the watcher still holds stderr")
	})

	t.Run("there is none without a signal", func(t *testing.T) {
		change(t, run, "")
		s := serve(t, "sh", "-c", printSignals)
		s.expect("ready")
		assert.Empty(t, s.children())
	})

	t.Run("there is none for a command that joins older processes, as a probe does", func(t *testing.T) {
		change(t, run, "SIGHUP")
		s := start(t, run, "sh", "-c", printSignals)
		s.expect("ready")
		assert.Empty(t, s.children())
	})
}

func TestLauncherKnowsTheSignalsOfTheOption(t *testing.T) {
	want := map[string]syscall.Signal{}
	for _, name := range volumecontent.Signals {
		want[name] = unix.SignalNum(name)
	}
	assert.Equal(t, want, signals)
}
