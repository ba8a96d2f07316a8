package warning

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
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

func TestMistypedOptions(t *testing.T) {
	for key, want := range map[string]string{
		"listeners.stackable.tech/ports":   "",
		"Listeners.Stackable.tech/Ports":   "",
		"example.com/ports":                "",
		"secrets.stackable.tech/class":     "",
		"listener.example.com/ports":       "",
		"team":                             "",
		"ports":                            "SettingIgnored: write listeners.stackable.tech/ports",
		"file.server.conf":                 "SettingIgnored: write listeners.stackable.tech/file.server.conf",
		"listener.stackable.tech/launcher": "SettingIgnored: write listeners.stackable.tech/launcher",
		"listener.stackable.tech/class":    "SettingIgnored: options start with listeners.stackable.tech/",
	} {
		t.Run(key, func(t *testing.T) {
			assertOne(t, want, MistypedOptions(map[string]string{key: "x"}, explain.Volume("in")))
		})
	}
}

func TestMistypedOverrides(t *testing.T) {
	for name, row := range map[string]struct {
		key     string
		volumes []string
		want    string
	}{
		"right":              {"in.listeners.stackable.tech/ports", []string{"in"}, ""},
		"another volume":     {"out.listeners.stackable.tech/ports", []string{"in"}, "SettingIgnored: write <volume>.listeners.stackable.tech/ports, where <volume> is one of: in"},
		"no volume's name":   {"listeners.stackable.tech/ports", []string{"in"}, "SettingIgnored: names none of the pod's listener volumes"},
		"no listener volume": {"listeners.stackable.tech/listener-class", nil, "SettingIgnored: the pod has no listener volume"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "metadata: {annotations: {"+row.key+": x, example.com/other: x}}")
			assertOne(t, row.want, MistypedOverrides(pod, row.volumes))
		})
	}
}

func TestOfClaim(t *testing.T) {
	const class, name = v1alpha1.OptionListenerClass + ": ", v1alpha1.OptionListenerName + ": "
	for title, row := range map[string]struct{ annotations, want string }{
		"as it was bound":   {class + "Public", ""},
		"with no option":    {"", ""},
		"another class":     {class + "private", `SettingIgnored: asks for listener-class "private", which is ignored, because it was bound with listener-class "public"`},
		"a Listener's name": {name + "web", `SettingIgnored: asks for listener-name "web"`},
		"a mistyped option": {class + "public, ports: http", `SettingIgnored: "ports" is ignored`},
	} {
		t.Run(title, func(t *testing.T) {
			claim := fixture.Parse[corev1.PersistentVolumeClaim](t, "metadata: {name: db, annotations: {"+row.annotations+"}}")
			assertOne(t, row.want, OfClaim(claim, map[string]string{v1alpha1.OptionListenerClass: "public"}))
		})
	}
}

func TestNotSelected(t *testing.T) {
	l := fixture.Parse[v1alpha1.Listener](t, "spec: {extraPodSelectorLabels: {role: leader, zone: ''}}")
	for labels, want := range map[string]string{
		"role: leader, zone: '', app: db": "",
		"role: follower, zone: ''":        "PodNotSelected: it lacks role=leader;",
		"role: leader":                    "PodNotSelected: it lacks zone=;",
	} {
		fixture.AssertProblem(t, want, NotSelected(fixture.Parse[corev1.Pod](t, "metadata: {labels: {"+labels+"}}"), l))
	}
}

func TestOthersClaim(t *testing.T) {
	fixture.AssertProblem(t, "", OthersClaim(&corev1.Pod{}, "in-db-0", ""))
	fixture.AssertProblem(t, `PodNotSelected: leads only to pod "db-0"`, OthersClaim(&corev1.Pod{}, "in-db-0", "db-0"))
}

func TestIntrusion(t *testing.T) {
	const madeFor = v1alpha1.AnnotationMadeFor + ": db/"
	for name, row := range map[string]struct{ annotations, claim, want string }{
		"a user's Listener": {"", "other", ""},
		"the pod's own":     {madeFor + "ours", "other", ""},
		"its claim's":       {madeFor + "claim", "db", ""},
		"another volume's":  {madeFor + "theirs", "other", `ListenerShared: pod "web" has joined Listener "db"`},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Parse[corev1.Pod](t, "metadata: {name: web, uid: ours}, spec: {volumes: [{name: in, persistentVolumeClaim: {claimName: "+row.claim+"}}]}")
			l := fixture.Parse[v1alpha1.Listener](t, "metadata: {name: db, annotations: {"+row.annotations+"}}")
			fixture.AssertProblem(t, row.want, Intrusion(pod, l))
		})
	}
}
