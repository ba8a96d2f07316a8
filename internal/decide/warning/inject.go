package warning

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/userinput"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The policy in the chart's templates/inject.yaml has no way to tell a user anything. So this file reads a pod as the policy
// does, and says why the pod has not got what its annotations ask for.

// InjectedVolume is the name of the volume that the policy adds.
const InjectedVolume = "listener"

var (
	word         = regexp.MustCompile(`[^\s,;]+`)
	injectedPath = regexp.MustCompile(`^/*listener(/|$)`)
)

// wordsOf returns the words of a pod's annotation, whose key may have any letter case.
func wordsOf(pod *corev1.Pod, annotation string) []string {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(pod.Annotations))) {
		if strings.EqualFold(key, annotation) && word.MatchString(pod.Annotations[key]) {
			return word.FindAllString(strings.ToLower(pod.Annotations[key]), -1)
		}
	}
	return nil
}

// AsksForInjection reports whether a pod names a class for the policy. Users of a mesh turn injection off with other words.
func AsksForInjection(pod *corev1.Pod) bool {
	return !slices.Contains([]string{"", "false", "disabled"}, strings.Join(wordsOf(pod, v1alpha1.AnnotationInject), " "))
}

// BlocksInjection reports whether a mount lies where the injected one would. Below that, it could not be mounted.
func BlocksInjection(m corev1.VolumeMount) bool { return injectedPath.MatchString(m.MountPath) }

// servesInjection reports whether the key of a pod's annotation is the policy's, or an option of the volume that it should add.
func servesInjection(pod *corev1.Pod, key string) bool {
	name, _ := volume.CutOverrideKey(key)
	key = userinput.Normalize(key)
	return key == v1alpha1.AnnotationInject || key == v1alpha1.AnnotationInjectContainers || name == InjectedVolume && AsksForInjection(pod)
}

// NotInjected explains a pod that asks for a volume and has not got it. volumes are the names of its listener volumes.
func NotInjected(pod *corev1.Pod, volumes []string) *explain.Problem {
	if !AsksForInjection(pod) || slices.Contains(volumes, InjectedVolume) {
		return nil
	}
	because := func(format string, args ...any) *explain.Problem {
		return explain.Broken(v1alpha1.ReasonNotInjected, explain.Pod(pod.Name), "the annotation "+v1alpha1.AnnotationInject+" has had no effect, because "+format, args...)
	}
	if slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == InjectedVolume }) {
		return because("the pod has a volume named %q, which is no listener volume", InjectedVolume).WithFix("rename that volume, and make the pod again")
	}
	named, chosen := wordsOf(pod, v1alpha1.AnnotationInjectContainers), pod.Spec.Containers
	if named != nil {
		chosen = slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
		var names []string
		for _, c := range chosen {
			names = append(names, c.Name)
		}
		if i := slices.IndexFunc(named, func(name string) bool { return !slices.Contains(names, name) }); i >= 0 {
			return because("%s names the container %.80q, and the pod has %s", v1alpha1.AnnotationInjectContainers, named[i], explain.List(names)).
				WithFix("correct the name, and make the pod again")
		}
		chosen = slices.DeleteFunc(chosen, func(c corev1.Container) bool { return !slices.Contains(named, c.Name) })
	}
	for _, c := range chosen {
		if i := slices.IndexFunc(c.VolumeMounts, BlocksInjection); i >= 0 {
			return because("container %q already has a mount at %.200q", c.Name, c.VolumeMounts[i].MountPath).
				WithFix("move that out of /listener, or name other containers in %s, and make the pod again", v1alpha1.AnnotationInjectContainers)
		}
	}
	problem := because("the cluster lacks the MutatingAdmissionPolicy listener-csi-inject, or the pod is older than the policy or the annotation").
		WithFix("if `kubectl listener check` finds no policy, install it as docs/install.md#injection describes, or declare the volume yourself; then make the pod again")
	if named != nil {
		return problem.WithFix("%s, naming no container that a webhook adds", problem.Fix)
	}
	return problem
}

// OfInjected finds where one of a pod's listener volumes is not as the pod's annotations ask. attributes are the volume's own.
func OfInjected(pod *corev1.Pod, volumeName string, attributes map[string]string) (warnings explain.Warnings) {
	if volumeName != InjectedVolume || !AsksForInjection(pod) {
		return nil
	}
	asked, overrides := strings.Join(wordsOf(pod, v1alpha1.AnnotationInject), " "), volume.OverridesOf(pod, volumeName)
	if class, _ := volume.Target(attributes); class != asked && !overrides.ChangesTarget() {
		warnings.Add(explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Pod(pod.Name),
			"%s asks for the class %.253q, which is ignored, because the pod already had this volume, and not of that class", v1alpha1.AnnotationInject, asked).
			WithFix("to change the volume's class, use the annotation %s.%s", volumeName, v1alpha1.OptionListenerClass))
	}
	options, _ := overrides.Parse(attributes, explain.Volume(volumeName))
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if options.Launcher && len(c.Command) == 0 && slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volumeName }) {
			warnings.Add(explain.Broken(v1alpha1.ReasonSettingIgnored, explain.Pod(pod.Name),
				"container %q starts without the launcher, so its placeholders are not filled, because it has no command to put the launcher before", c.Name).
				WithFix("set its command to the image's ENTRYPOINT, add the image's CMD if it has no args, and make the pod again"))
		}
	}
	return warnings
}
