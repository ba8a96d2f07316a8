package warning

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
)

func TestPortsLeftOutAreNamed(t *testing.T) {
	const server = "{name: server, ports: [{name: http, containerPort: 80}], volumeMounts: [{name: in}]},"
	for name, row := range map[string]struct {
		sidecar, listener, want string
		needsPerson             bool
	}{
		"none":           {sidecar: "{name: log}"},
		"the same twice": {sidecar: "{name: log, ports: [{name: http, containerPort: 80}]}"},
		"a sidecar's":    {sidecar: "{name: vault, ports: [{containerPort: 8200}]}", want: `PortsLeftOut: the volume: 8200 of container "vault"; to expose`, needsPerson: true},
		"a proxy's":      {sidecar: "{name: istio-proxy, ports: [{name: stats, containerPort: 15090}]}", want: `PortsLeftOut: stats 15090 of container "istio-proxy"`},
		"kept for now": {
			sidecar: "{name: vault, ports: [{name: agent, containerPort: 8200}]}", listener: "{name: agent, port: 8200}",
			want: "PortsLeftOut: The Listener keeps agent while", needsPerson: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "spec: {volumes: [{name: in, persistentVolumeClaim: {claimName: db}}], containers: ["+server+row.sidecar+"]}")
			l := fixture.Parse[v1alpha1.Listener](t, "spec: {ports: [{name: http, port: 80}, "+row.listener+"]}")
			problem := PortsLeftOut(pod, volume.Volume{Options: volume.Options{Class: "public"}, Listener: "db"}, l)
			fixture.AssertProblem(t, row.want, problem)
			assert.Equal(t, row.needsPerson, problem.IsBroken())
			assert.Nil(t, PortsLeftOut(pod, volume.Volume{Options: volume.Options{Name: "db"}, Listener: "db"}, l), "a volume by name")
		})
	}
}

func TestPortMismatches(t *testing.T) {
	const moved = "{name: http, containerPort: 9090},"
	for name, row := range map[string]struct{ ports, target, listener, want string }{
		"another number":            {ports: moved, target: "8080", want: `PortMismatch: port "http" as 9090, and Listener "web" sends its traffic to port 8080`},
		"a name that the pod lacks": {ports: moved, target: "web", want: "PortMismatch: to port web"},
		"an override's target":      {ports: moved, target: "9090"},
		"a target by name":          {ports: moved, target: "http"},
		"a proxy has the number":    {ports: moved + "{name: login, containerPort: 8080}", target: "8080"},
		"another protocol":          {ports: "{name: http, containerPort: 9090, protocol: UDP}", target: "8080"},
		"nothing declared":          {target: "8080"},
		"same-port":                 {ports: moved, target: "31000", listener: "samePort: true"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "spec: {containers: [{ports: ["+row.ports+"]}]}")
			l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: web}, spec: {"+row.listener+"}")
			service := fixture.Parse[corev1.Service](t, "spec: {ports: [{name: http, port: 8080, targetPort: "+row.target+"}]}")
			fixture.AssertProblem(t, row.want, cmp.Or(PortMismatches(pod, l, service)...))
		})
	}
}

func TestLauncherFailures(t *testing.T) {
	const failed = "{terminated: {exitCode: 125, message: 'listener launcher: no such placeholder'}}"
	for name, row := range map[string]struct{ command, status, want string }{
		"ended":               {"/in/run", "state: " + failed, `LauncherFailed: container "server" exited with 125: no such placeholder`},
		"backing off":         {"sh", "state: {waiting: {}}, lastState: " + failed, "LauncherFailed: no such placeholder"},
		"running again":       {"/in/run", "state: {running: {}}, lastState: " + failed, ""},
		"no program":          {"/in/run", "state: {terminated: {exitCode: 127, message: 'listener launcher: cannot find'}}", "LauncherFailed: 127: cannot find"},
		"a lost message":      {"/in/run", "state: {terminated: {exitCode: 125}}", "LauncherFailed: kubectl logs -n db web -c server"},
		"the server's status": {"/in/run", "state: {terminated: {exitCode: 127}}", ""},
		"no launcher":         {"/bin/run", "state: {terminated: {exitCode: 125}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "metadata: {name: web, namespace: db}, status: {containerStatuses: [{name: server, "+row.status+"}]},"+
				"spec: {containers: [{name: server, command: ["+row.command+"], volumeMounts: [{name: listener, mountPath: /in/}]}]}")
			fixture.AssertProblem(t, row.want, cmp.Or(LauncherFailures(pod, "listener")...))
			assert.Empty(t, LauncherFailures(pod, "other"))
		})
	}
}

func TestOptionOnAPodWithoutAListenerVolume(t *testing.T) {
	pod := fixture.Parse[corev1.Pod](t, "metadata: {annotations: {listeners.stackable.tech/listener-class: public, example.com/other: x}}")
	found := MistypedOverrides(pod, nil)
	require.Len(t, found, 1)
	fixture.AssertProblem(t, "SettingIgnored: the pod has no listener volume", found[0])
}
