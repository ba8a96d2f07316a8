package check

import (
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/responder"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	checkName   = "listener-check"
	checkVolume = "listener"

	// jobGrace is how long a Job may outlive the check's own timeout.
	jobGrace = 10 * time.Second
)

// checkJob returns a Job whose one pod tries a class. The pod passes the Pod Security level "restricted", unless it needs
// a host port. plugin is the node plugin's pod, whose image the nodes already have.
//
// It is a Job, and not a bare pod, for three reasons. If the check is killed or loses its connection, the Job still ends at
// its deadline and is then deleted. An Indexed Job gives its pod an ordinal, which a class's templates may use. And OpenShift
// admits a Job's pod as it does a workload's, and not with the rights of the administrator who runs the check.
func checkJob(namespace, class string, port corev1.ContainerPort, plugin *corev1.PodSpec, timeout time.Duration) *batchv1.Job {
	reporter, server := checkContainer("report", plugin), checkContainer("serve", plugin)
	reporter.Args = []string{"--report=" + port.Name}
	server.Args = []string{"--serve=$(POD_UID)"}
	server.Env = []corev1.EnvVar{{Name: "POD_UID", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}}}
	server.Ports = []corev1.ContainerPort{port}

	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: checkName + "-" + utilrand.String(5), Labels: map[string]string{kube.LabelApp: checkName}},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: new(int32(1)), BackoffLimit: new(int32(100)),
			ActiveDeadlineSeconds: new(int64((timeout + jobGrace).Seconds())), TTLSecondsAfterFinished: new(int32(0)),
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{ // A mesh's proxy would be another image to pull.
					Labels:      map[string]string{kube.LabelApp: checkName, "sidecar.istio.io/inject": "false"},
					Annotations: map[string]string{"linkerd.io/inject": "disabled"},
				},
				Spec: corev1.PodSpec{
					InitContainers: []corev1.Container{reporter},
					Containers:     []corev1.Container{server},
					Volumes: []corev1.Volume{{Name: checkVolume, VolumeSource: corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{
						Driver: v1alpha1.DriverName, VolumeAttributes: map[string]string{v1alpha1.OptionListenerClass: class},
					}}}},
					NodeSelector: plugin.NodeSelector, Affinity: nodeAffinityOf(plugin), ImagePullSecrets: plugin.ImagePullSecrets,
					// A container that fails then stays in its pod, with its last words. Otherwise the Job would go at once.
					RestartPolicy:                 corev1.RestartPolicyOnFailure,
					TerminationGracePeriodSeconds: new(int64(1)),
					AutomountServiceAccountToken:  new(false), EnableServiceLinks: new(false),
					SecurityContext: &corev1.PodSecurityContext{
						RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
					},
				},
			},
		},
	}
}

func checkContainer(name string, plugin *corev1.PodSpec) corev1.Container {
	// A namespace with a quota admits only containers that state these.
	resources := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("32Mi")}
	return corev1.Container{
		Name: name, Image: plugin.Containers[0].Image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{responder.Program},
		Resources: corev1.ResourceRequirements{
			Limits: resources, Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resources[corev1.ResourceMemory]},
		},
		VolumeMounts:             []corev1.VolumeMount{{Name: checkVolume, MountPath: responder.MountPath, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// nodeAffinityOf keeps the check's pod on the nodes that have the node plugin.
func nodeAffinityOf(plugin *corev1.PodSpec) *corev1.Affinity {
	if plugin.Affinity == nil {
		return nil
	}
	return &corev1.Affinity{NodeAffinity: plugin.Affinity.NodeAffinity}
}

// neededTolerations returns none if a node with the plugin admits ordinary pods. Otherwise it tolerates the taints that
// the administrator has put on those nodes, but not those with which Kubernetes marks a node in trouble.
func (in *installation) neededTolerations() []corev1.Toleration {
	var tolerations []corev1.Toleration
	for _, node := range in.nodes.OrEmpty().Items {
		if !slices.ContainsFunc(in.Plugins.OrEmpty().Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node.Name }) {
			continue
		}
		taints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectPreferNoSchedule })
		if len(taints) == 0 {
			return nil
		}
		for _, taint := range taints {
			toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
			if !strings.HasPrefix(taint.Key, "node.kubernetes.io/") && !slices.Contains(tolerations, toleration) {
				tolerations = append(tolerations, toleration)
			}
		}
	}
	return tolerations
}
