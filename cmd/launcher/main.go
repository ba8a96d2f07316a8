// Command launcher starts a server in an image that has no shell. The node plugin copies it into a listener volume under
// the name "run":
//
//	command: [/listener/run, nats-server, --client_advertise, "${listener.endpoint.client}"]
//
// It sets the variables of listener.env, fills the placeholders in its arguments and in the environment, and replaces
// itself with the program. So the program gets the container's signals, and its exit status is the container's.
// If the volume's option reload names a signal, a child stays behind and sends that signal after each change.
package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf16"

	"github.com/listener-csi/listener-csi/internal/placeholder"
	"github.com/listener-csi/listener-csi/internal/version"
)

// The exit statuses are those of env(1).
const (
	exitLauncherFailed = 125
	exitCannotRun      = 126
	exitNotFound       = 127
)

const prefix = "listener launcher: "

// maxString is Linux's limit on one argument or variable, not counting its final zero byte.
const maxString = 128<<10 - 1

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		_, _ = os.Stdout.WriteString("launcher " + version.Number + "\n")
		return
	}
	self, err := os.Executable()
	if err != nil {
		exit(exitLauncherFailed, failure("cannot find the volume", err, ""))
	}
	if len(os.Args) == 4 && os.Args[1] == watchFlag {
		server, _ := strconv.Atoi(os.Args[2]) // With any number but its parent's, the watcher ends at once.
		watch(filepath.Dir(self), server, os.Args[3])
		return
	}
	exit(launch(self, os.Args[1:], isFirstInContainer))
}

func say(message string) {
	_, _ = os.Stderr.WriteString(prefix + message + "\n")
}

func exit(status int, err error) {
	say(err.Error())
	// "kubectl describe pod" shows what a container has written to this file.
	if log, failed := os.OpenFile("/dev/termination-log", os.O_WRONLY, 0); failed == nil {
		_, _ = log.WriteString(prefix + err.Error() + "\n")
	}
	os.Exit(status)
}

// launch returns only if it fails. self is the path of this program, at the root of the volume.
func launch(self string, command []string, isServer func() bool) (status int, err error) {
	if len(command) == 0 {
		return exitLauncherFailed, errors.New("no program is given; write it after the launcher, as in command: [/listener/run, nats-server]")
	}
	volume := filepath.Dir(self)
	generation := currentGeneration(volume) // It is read first, so that a change while we read the settings brings a signal.
	settings, err := readSettings(volume)
	if err != nil {
		return exitLauncherFailed, failure("cannot read the volume's settings", err, "mount the whole volume, without subPath")
	}
	environment, err := fillEnvironment(os.Environ(), settings)
	if err != nil {
		return exitLauncherFailed, err
	}
	for i, argument := range command {
		if command[i], err = fillArgument(argument, os.Environ(), settings); err != nil {
			return exitLauncherFailed, failure("in the container's command or args", err, "")
		}
	}

	program, err := exec.LookPath(command[0])
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitNotFound, failure("cannot find the program", err, "give its full path in the image, as the image's ENTRYPOINT has it")
	}
	if err == nil && asksForSignal(volume) && isServer() {
		if err := startWatcher(self, generation); err != nil {
			return exitLauncherFailed, failure("cannot start the process that sends the signal of the option reload", err, "")
		}
	}
	if err == nil {
		err = syscall.Exec(program, command, environment) //nolint:gosec // To run the pod's own command is the purpose.
	}
	return exitCannotRun, failure("cannot run "+command[0], err, "check that the container's user may execute it, and that the image has its interpreter")
}

// readSettings reads listener.properties. Its keys have no character that the format would escape.
func readSettings(volume string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(volume, "listener.properties")) //nolint:gosec // The volume is where this program lies.
	settings := map[string]string{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "=")
		settings[key] = unescape(value)
	}
	return settings, err
}

// unescape reads a value of listener.properties, in which a backslash starts either \uXXXX or a character that stands for itself.
func unescape(value string) string {
	var units []uint16
	for i := 0; i < len(value); i++ {
		unit := uint64(value[i])
		if strings.HasPrefix(value[i:], `\u`) && i+6 <= len(value) {
			unit, _ = strconv.ParseUint(value[i+2:i+6], 16, 16) // The node plugin writes four hex digits.
			i += 5
		} else if unit == '\\' && i+1 < len(value) {
			i++
			unit = uint64(value[i])
		}
		units = append(units, uint16(unit))
	}
	return string(utf16.Decode(units))
}

// fillEnvironment fills the placeholders in each variable, and adds a variable for each setting. Those replace any of the
// same name, as they do when a shell reads listener.env.
func fillEnvironment(inherited []string, settings map[string]string) ([]string, error) {
	var environment []string
	ours := map[string]bool{}
	for key, value := range settings {
		ours[placeholder.Variable(key)] = true
		environment = append(environment, placeholder.Variable(key)+"="+value)
	}
	slices.Sort(environment)
	for _, variable := range inherited {
		name, _, _ := strings.Cut(variable, "=")
		if ours[name] {
			continue
		}
		filled, err := placeholder.FillAmongSecrets(variable, settings, maxString)
		if err != nil {
			return nil, failure("in the variable "+name, err, "")
		}
		environment = append(environment, filled)
	}
	return environment, nil
}

// fillArgument fills the placeholders in an argument. Kubernetes has already pasted variables into it, as into
// "--password=$(PASSWORD)". If such a value could be mistaken for our syntax, the argument is treated like a variable.
func fillArgument(argument string, inherited []string, settings map[string]string) (string, error) {
	for _, variable := range inherited {
		if _, value, _ := strings.Cut(variable, "="); strings.Contains(value, "${") && strings.Contains(argument, value) {
			return placeholder.FillAmongSecrets(argument, settings, maxString)
		}
	}
	return placeholder.Fill(argument, settings, maxString)
}

// failure stands in for fmt.Errorf, which would make the program a tenth larger.
func failure(what string, cause error, fix string) error {
	return errors.New(strings.TrimSuffix(what+": "+cause.Error()+"; "+fix, "; "))
}
