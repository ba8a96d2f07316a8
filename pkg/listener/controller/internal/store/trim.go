package store

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/certmanager"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/decide/ownership"
	"github.com/listener-csi/listener-csi/internal/decide/podstate"
	"github.com/listener-csi/listener-csi/internal/decide/sharedport"
	"github.com/listener-csi/listener-csi/internal/decide/volume"
	"github.com/listener-csi/listener-csi/internal/decide/warning"
)

// trim drops what we never read before an object is cached. We watch every Pod, Node and Service of the cluster,
// so this and podFilter decide the controller's memory. A trimmed object may be patched, but never written back whole.
func trim(object any) (any, error) {
	if o, ok := object.(client.Object); ok && isTrimmed(o) {
		return o, nil
	}
	switch o := object.(type) {
	case *corev1.Pod:
		trimPod(o)
	case *corev1.Node:
		*o = corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion, Annotations: o.Annotations},
			Status: corev1.NodeStatus{
				Addresses: o.Status.Addresses, NodeInfo: corev1.NodeSystemInfo{BootID: o.Status.NodeInfo.BootID},
				Conditions: []corev1.NodeCondition{NodeReadiness(o)},
			},
		}
	case *corev1.Service:
		if !ownership.IsChild(o) && !sharedport.IsBalancer(o) {
			*o = corev1.Service{ObjectMeta: identity(o), Spec: nodePortsOnly(o.Spec)}
		}
	case *corev1.PersistentVolume:
		if !volume.IsListenerVolume(o) {
			*o = corev1.PersistentVolume{ObjectMeta: identity(o)}
		}
		o.Labels, o.Spec.Capacity, o.Spec.AccessModes = nil, nil, nil
	case *corev1.PersistentVolumeClaim:
		o.Status = corev1.PersistentVolumeClaimStatus{}
		delete(o.Annotations, "pv.kubernetes.io/bind-completed")
		delete(o.Annotations, "pv.kubernetes.io/bound-by-controller")
	case *appsv1.StatefulSet:
		spec := appsv1.StatefulSetSpec{Replicas: o.Spec.Replicas, PodManagementPolicy: o.Spec.PodManagementPolicy}
		for _, template := range o.Spec.VolumeClaimTemplates {
			spec.VolumeClaimTemplates = append(spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: template.Name}})
		}
		*o = appsv1.StatefulSet{ObjectMeta: identity(o), Spec: spec}
	case *corev1.Namespace:
		kept := identity(o)
		kept.Labels, kept.DeletionTimestamp = o.Labels, o.DeletionTimestamp
		*o = corev1.Namespace{ObjectMeta: kept}
	case *certmanager.CertificateRequest:
		if len(RequestKeys(o)) == 0 {
			*o = certmanager.CertificateRequest{ObjectMeta: identity(o)}
		}
	case client.Object:
		object = trimRoute(o)
	}
	if o, ok := object.(client.Object); ok {
		o.SetManagedFields([]metav1.ManagedFieldsEntry{}) // An update omits an empty list, and so leaves them as they are.
		shareParts(o)
	}
	return object, nil
}

// isTrimmed goes by the empty list of managed fields, which the API server never sends. An informer passes the objects of its
// first list to trim twice, and by then they have parts that others are reading.
func isTrimmed(o client.Object) bool {
	return o.GetManagedFields() != nil && len(o.GetManagedFields()) == 0
}

// trimRoute keeps only the identity of a route that is not ours. We need to know only that its name is taken, and the rest
// may hold certificates and private keys. It returns any other object as it is.
func trimRoute(object client.Object) client.Object {
	for _, api := range exposure.APIs() {
		if bare := api.New(); api.IsRoute() && reflect.TypeOf(bare) == reflect.TypeOf(object) && !ownership.IsChild(object) {
			bare.SetNamespace(object.GetNamespace())
			bare.SetName(object.GetName())
			bare.SetUID(object.GetUID())
			bare.SetResourceVersion(object.GetResourceVersion())
			return bare
		}
	}
	return object
}

func identity(o metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: o.GetName(), Namespace: o.GetNamespace(), UID: o.GetUID(), ResourceVersion: o.GetResourceVersion()}
}

// nodePortsOnly keeps enough to tell who holds a node port.
func nodePortsOnly(spec corev1.ServiceSpec) corev1.ServiceSpec {
	kept := corev1.ServiceSpec{HealthCheckNodePort: spec.HealthCheckNodePort}
	for _, port := range spec.Ports {
		if port.NodePort != 0 {
			kept.Ports = append(kept.Ports, corev1.ServicePort{NodePort: port.NodePort})
		}
	}
	return kept
}

// mayConcernUs reports whether a volume may be a listener volume, or shows its pod to be our node plugin. Whether a claim is
// a listener claim cannot be told from the pod.
func mayConcernUs(v corev1.Volume) bool {
	return v.PersistentVolumeClaim != nil || v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil || volume.IsInline(v) || podstate.IsPluginDir(v)
}

func trimPod(pod *corev1.Pod) {
	kept := corev1.Pod{ObjectMeta: identity(pod)}
	for _, v := range pod.Spec.Volumes {
		if !mayConcernUs(v) {
			continue
		}
		if v.Ephemeral != nil {
			template := v.Ephemeral.VolumeClaimTemplate
			*template = corev1.PersistentVolumeClaimTemplate{Spec: corev1.PersistentVolumeClaimSpec{StorageClassName: template.Spec.StorageClassName}}
		}
		kept.Spec.Volumes = append(kept.Spec.Volumes, v)
	}
	if len(kept.Spec.Volumes) > 0 || len(podstate.MountedListeners(pod)) > 0 || HasOptions(pod) {
		kept.Labels, kept.OwnerReferences = pod.Labels, pod.OwnerReferences
		for key, value := range pod.Annotations {
			if warning.MayBeOverride(key) {
				metav1.SetMetaDataAnnotation(&kept.ObjectMeta, key, value)
			}
		}
		kept.CreationTimestamp, kept.DeletionTimestamp = pod.CreationTimestamp, pod.DeletionTimestamp
		kept.Spec.NodeName, kept.Spec.HostNetwork, kept.Spec.Hostname = pod.Spec.NodeName, pod.Spec.HostNetwork, pod.Spec.Hostname
		kept.Spec.Subdomain = pod.Spec.Subdomain
		if security := pod.Spec.SecurityContext; security != nil && security.FSGroup != nil {
			kept.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroup: security.FSGroup}
		}
		kept.Spec.Containers, kept.Spec.InitContainers = trimContainers(pod.Spec.Containers, kept.Spec.Volumes), trimContainers(pod.Spec.InitContainers, kept.Spec.Volumes)
		if warning.AsksForInjection(&kept) {
			keepForInjection(&kept.Spec, &pod.Spec)
		}
		kept.Status.ContainerStatuses, kept.Status.InitContainerStatuses = startsOnly(pod.Status.ContainerStatuses), startsOnly(pod.Status.InitContainerStatuses)
		kept.Status.Phase, kept.Status.PodIP, kept.Status.PodIPs = pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady }); i >= 0 {
			kept.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: pod.Status.Conditions[i].Status}}
		}
	}
	*pod = kept
}

// trimContainers keeps each container's name, its ports, which of volumes it mounts, and whether it starts with the launcher.
func trimContainers(containers []corev1.Container, volumes []corev1.Volume) []corev1.Container {
	kept := make([]corev1.Container, len(containers))
	for i, c := range containers {
		kept[i] = corev1.Container{Name: c.Name, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		for _, v := range volumes {
			for _, m := range c.VolumeMounts {
				if m.Name == v.Name {
					kept[i].VolumeMounts = append(kept[i].VolumeMounts, corev1.VolumeMount{Name: v.Name, MountPath: m.MountPath, SubPath: m.SubPath})
				}
			}
			if podstate.StartsWithLauncher(c, v.Name) {
				kept[i].Command = []string{c.Command[0]}
			}
		}
	}
	return kept
}

// keepForInjection adds what tells why an injection has fallen short: a volume or a mount that was in its way, and whether a
// container has a command.
func keepForInjection(kept, whole *corev1.PodSpec) {
	hasTheName := func(v corev1.Volume) bool { return v.Name == warning.InjectedVolume }
	if slices.ContainsFunc(whole.Volumes, hasTheName) && !slices.ContainsFunc(kept.Volumes, hasTheName) {
		kept.Volumes = append(kept.Volumes, corev1.Volume{Name: warning.InjectedVolume})
	}
	keep := func(kept, whole []corev1.Container) {
		for i, c := range whole {
			if j := slices.IndexFunc(c.VolumeMounts, warning.BlocksInjection); j >= 0 && !slices.ContainsFunc(kept[i].VolumeMounts, warning.BlocksInjection) {
				kept[i].VolumeMounts = append(kept[i].VolumeMounts, c.VolumeMounts[j])
			}
			if len(c.Command) > 0 {
				kept[i].Command = []string{c.Command[0]}
			}
		}
	}
	keep(kept.Containers, whole.Containers)
	keep(kept.InitContainers, whole.InitContainers)
}

// startsOnly keeps when each container started, if it runs or has ended, and how often it has restarted. It keeps how
// a container ended only if the launcher may have failed.
func startsOnly(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
	kept := make([]corev1.ContainerStatus, len(statuses))
	for i, s := range statuses {
		kept[i] = corev1.ContainerStatus{Name: s.Name, RestartCount: s.RestartCount, State: corev1.ContainerState{Running: s.State.Running}}
		if ended := s.State.Terminated; ended != nil {
			kept[i].State.Terminated = &corev1.ContainerStateTerminated{StartedAt: ended.StartedAt}
			if warning.MayBeLauncherFailure(ended) {
				kept[i].State.Terminated = ended
			}
		}
		if last := s.LastTerminationState.Terminated; warning.MayBeLauncherFailure(last) {
			kept[i].LastTerminationState.Terminated = last
		}
	}
	return kept
}

// HasOptions reports whether a pod has an annotation that looks like an option.
func HasOptions(pod *corev1.Pod) bool {
	for key := range pod.Annotations {
		if warning.MayBeOverride(key) {
			return true
		}
	}
	return false
}

// NodeReadiness returns a Node's Ready condition, or an empty one.
func NodeReadiness(node *corev1.Node) corev1.NodeCondition {
	if node != nil {
		for _, c := range node.Status.Conditions {
			if c.Type == corev1.NodeReady {
				return corev1.NodeCondition{Type: c.Type, Status: c.Status, LastTransitionTime: c.LastTransitionTime}
			}
		}
	}
	return corev1.NodeCondition{}
}
