//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/fixture"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const (
	injectClass      = v1alpha1.AnnotationInject + ": "
	inject           = injectClass + "cluster-internal, "
	injectContainers = v1alpha1.AnnotationInjectContainers + ": "
	launcherOption   = "listener." + v1alpha1.OptionLauncher + ": "
	launcherOn       = launcherOption + "'true', "
)

// podWith returns a pod with annotations and a spec in YAML's flow style.
func podWith(t *testing.T, annotations, spec string) *corev1.Pod {
	t.Helper()
	pod := fixture.Parse[corev1.Pod](t, "metadata: {generateName: pod-, annotations: {"+annotations+"}}, spec: {"+spec+"}")
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Image = "busybox:1"
		}
	}
	return pod
}

// injectedSpec returns a pod's spec as the API server stores it without the policy, and then with what the policy should add:
// a volume of a class, and a mount in containers. Those whose names end in "+run" get the launcher.
func injectedSpec(s *testcluster.Space, pod *corev1.Pod, class, containers string) corev1.PodSpec {
	s.T.Helper()
	pod = pod.DeepCopy()
	pod.Namespace, pod.Annotations = s.Name, nil
	require.NoError(s.T, s.Client.Create(s.T.Context(), pod, client.DryRunAll))
	if containers != "" {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "listener", VolumeSource: testcluster.Inline("listener-class=" + class)})
	}
	for name := range strings.FieldsSeq(containers) {
		name, launched := strings.CutSuffix(name, "+run")
		for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			if i := slices.IndexFunc(list, func(c corev1.Container) bool { return c.Name == name }); i >= 0 {
				list[i].VolumeMounts = append(list[i].VolumeMounts, corev1.VolumeMount{Name: "listener", MountPath: "/listener", ReadOnly: true})
				if launched {
					list[i].Command = append([]string{"/listener/run"}, list[i].Command...)
				}
			}
		}
	}
	return pod.Spec
}

func TestInjection(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	const (
		two     = "containers: [{name: a, command: [serve], args: [-v]}, {name: b, command: [log]}],"
		four    = two + "initContainers: [{name: setup, command: [prepare]}, {name: agent, restartPolicy: Always, command: [watch]}],"
		data    = "volumes: [{name: data, emptyDir: {}}],"
		awkward = `"}]'+object.kind+$(x)\{{.}}~1/ü`
	)
	mountAt := func(path string) string {
		return data + "containers: [{name: a, volumeMounts: [{name: data, mountPath: " + path + "}]}, {name: b}]"
	}
	ownVolume := func(class string) string {
		return two + "volumes: [{name: listener, csi: {driver: listeners.stackable.tech, volumeAttributes: {" + v1alpha1.OptionListenerClass + ": " + class + "}}}]"
	}
	// mounts names the containers that get the volume. warning is the only one that the pod may get about that.
	type row struct{ annotations, spec, class, mounts, warning string }
	rows := map[string]row{
		"no annotations":    {spec: two},
		"other annotations": {annotations: "example.com/inject: x, " + injectContainers + "a", spec: two},
		"an empty class":    {annotations: injectClass + "''", spec: two},
		"turned off":        {annotations: injectClass + "'False'", spec: two},
		"disabled":          {annotations: injectClass + "disabled", spec: two},
		"a blank class":     {annotations: injectClass + "' , '", spec: two},

		"the first container":    {annotations: inject, spec: four, mounts: "a"},
		"other volumes":          {annotations: inject, spec: mountAt("/listeners"), mounts: "a"},
		"a proxy comes first":    {annotations: inject, spec: "containers: [{name: linkerd-proxy}, {name: a}]", mounts: "a"},
		"a mesh's gateway":       {annotations: inject, spec: "containers: [{name: istio-proxy}]", mounts: "istio-proxy"},
		"an empty list":          {annotations: inject + injectContainers + "' '", spec: two, mounts: "a"},
		"every kind, by name":    {annotations: inject + launcherOn + injectContainers + "'b,setup,agent'", spec: four, mounts: "b+run setup+run agent+run"},
		"names as people type":   {annotations: injectClass + "' Cluster-Internal, ', " + injectContainers + `" B;\n agent, b, "`, spec: four, mounts: "b agent"},
		"keys as people type":    {annotations: strings.ToUpper(inject + launcherOn + injectContainers + "b"), spec: two, mounts: "b+run"},
		"a key twice":            {annotations: "Listeners.stackable.tech/inject: cluster-internal, " + injectClass + "''", spec: two, mounts: "a"},
		"text stays text":        {annotations: injectClass + fmt.Sprintf("%q", awkward), spec: two, class: awkward, mounts: "a"},
		"a launcher of its own":  {annotations: inject + launcherOn, spec: "containers: [{name: a, command: [/listener/run, serve]}]", mounts: "a"},
		"a volume of that class": {annotations: inject + launcherOn, spec: ownVolume("Cluster-Internal")},
		"an option's class":      {annotations: inject + "listener." + v1alpha1.OptionListenerClass + ": other", spec: ownVolume("other")},
		"a mount of another":     {annotations: inject + injectContainers + "b", spec: mountAt("/listener"), mounts: "b"},

		"no command": {
			annotations: inject + launcherOn + injectContainers + "a b", spec: "containers: [{name: a, command: [serve]}, {name: b, args: [-v]}, {name: c}]",
			mounts: "a+run b", warning: `container "b" starts without the launcher`,
		},
		"a volume of another class": {annotations: inject, spec: ownVolume("other"), warning: `asks for the class "cluster-internal", which is ignored`},
		"a foreign volume":          {annotations: inject + launcherOn, spec: two + "volumes: [{name: listener, emptyDir: {}}]", warning: "which is no listener volume"},
		"a mount in the way":        {annotations: inject, spec: mountAt("/listener/"), warning: `container "a" already has a mount at "/listener/"`},
		"a mount below":             {annotations: inject, spec: mountAt("/listener/tls"), warning: `already has a mount at "/listener/tls"`},
		"an unknown container":      {annotations: inject + launcherOn + injectContainers + "'a, c'", spec: four, warning: `the container "c", and the pod has a, b, setup, agent`},
	}
	for value, mounts := range map[string]string{"True": "a+run", "YES": "a+run", "on": "a+run", "1": "a+run", "false": "a", "off": "a", "": "a"} {
		rows["the launcher is "+value] = row{annotations: inject + launcherOption + "' " + value + " '", spec: two, mounts: mounts}
	}
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			s := s.In(s.Name)
			s.T = t
			pod := podWith(t, row.annotations, row.spec)
			want := injectedSpec(s, pod, cmp.Or(row.class, "cluster-internal"), row.mounts)
			s.Create(pod)
			assert.Equal(t, want, pod.Spec)
			assertOnlyWarning(s, pod, row.warning)
		})
	}
}

// assertOnlyWarning checks that a pod gets one Event about its annotations, which holds want, or none if want is empty.
func assertOnlyWarning(s *testcluster.Space, pod *corev1.Pod, want string) {
	s.T.Helper()
	check := func(c *assert.CollectT) {
		var events []corev1.Event
		for _, reason := range []string{v1alpha1.ReasonNotInjected, v1alpha1.ReasonSettingIgnored} {
			found, err := s.Events("Pod/"+pod.Name, reason)
			require.NoError(c, err)
			events = append(events, found...)
		}
		require.Len(c, events, min(len(want), 1))
		for _, event := range events {
			assert.Equal(c, corev1.EventTypeWarning, event.Type)
			assert.Contains(c, event.Message, want)
		}
	}
	s.Eventually(check)
	s.NoEvent("Pod/"+pod.Name, v1alpha1.ReasonWriteRefused) // This also waits for the Events that are still on their way.
	s.Eventually(check)
}

func TestInjectionIsAdmittedAsRestricted(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	s.Kubectl("label", "namespace", s.Name, "pod-security.kubernetes.io/enforce=restricted")
	s.Eventually(func(c *assert.CollectT) {
		pod := podWith(t, inject, "containers: [{name: a}]")
		pod.Namespace = s.Name
		assert.ErrorContains(c, s.Client.Create(t.Context(), pod, client.DryRunAll), "violates PodSecurity")
	})
	pod := podWith(t, inject, `securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
		containers: [{name: a, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]`)
	s.Create(pod)
	assert.Len(t, pod.Spec.Volumes, 1)
}

func TestInjectionOfAForbiddenClassExposesNothing(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	class := s.Class("{serviceType: NodePort, " + forNobody + "}")
	pod := schedule(s, addNode(s, "a", "192.0.2.1"), testcluster.Annotated("web", " "+strings.ToUpper(class)))
	s.AwaitPodListeners(pod, v1alpha1.ReasonClassNotAllowed, class)
	assert.Empty(t, s.Kubectl("get", "services", "-o", "name"))
}

func TestInjectionWithAMistypedAnnotationExposesNothing(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	node := addNode(s, "a", "192.0.2.1")
	for key, fix := range map[string]string{"ports": "<volume>." + v1alpha1.OptionPorts, "inject-container": v1alpha1.AnnotationInjectContainers} {
		pod := testcluster.Annotated(key, "cluster-internal")
		pod.Annotations[v1alpha1.GroupName+"/"+key] = "other"
		s.AwaitPodListeners(schedule(s, node, pod), v1alpha1.ReasonInvalidVolume, "write "+fix)
	}
	assert.Empty(t, s.Kubectl("get", "services", "-o", "name"))
}

func TestInjectionPrecedesAWebhook(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	interceptUser(s, "admin", "pods", func(int64) admissionv1.AdmissionResponse {
		return mutate(`[{"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "busybox:1", "command": ["relay"]}}]`)
	})
	const spec = "containers: [{name: a, command: [serve]}]"
	pod, late := podWith(t, inject+launcherOn, spec), podWith(t, inject+injectContainers+"proxy", spec)
	want := injectedSpec(s, pod, "cluster-internal", "a+run")
	s.Create(pod, late)
	require.Equal(t, "proxy", pod.Spec.Containers[0].Name)
	assert.Equal(t, want, pod.Spec)
	assert.Empty(t, late.Spec.Volumes)
	s.AwaitEvent("Pod/"+late.Name, v1alpha1.ReasonNotInjected, "no container that a webhook adds")
}

// The API server would refuse an update to which the policy had added a volume.
func TestInjectionLeavesAnExistingPodAlone(t *testing.T) {
	s := parallel(t)
	s.InstallInjection()
	pod := podWith(t, "", "containers: [{name: a}]")
	s.Create(pod)
	s.Kubectl("annotate", "pod", pod.Name, v1alpha1.AnnotationInject+"=cluster-internal", "listener."+v1alpha1.OptionTLS+"=true", "listener."+v1alpha1.OptionPorts+"=http")
	assertOnlyWarning(s, pod, "the pod is older than the policy or the annotation")
}

// This breaks the policy, so it runs alone.
func TestInjectionThatFailsKeepsNoPodOut(t *testing.T) {
	s := alone(t)
	s.InstallInjection()
	defer s.InstallInjection()
	defer s.Kubectl("delete", "mutatingadmissionpolicy", "listener-csi-inject")
	s.Kubectl("patch", "mutatingadmissionpolicy", "listener-csi-inject", "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/matchConditions/0/expression", "value": "object.noSuchField == 1"}]`)
	s.AwaitInjection(false)
	s.Create(podWith(t, "", "containers: [{name: a}]"))
}
