//go:build cluster

package bench

import (
	"math/rand/v2"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/bench/baseline"
	"github.com/listener-csi/listener-csi/test/bench/report"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// driver is one of the three that are compared. Their pods differ only in the driver's name.
type driver struct{ label, name string }

var (
	ours    = driver{report.Ours, v1alpha1.DriverName}
	floor   = driver{report.Floor, baseline.Floor.Name}
	retry   = driver{report.Retry, baseline.Retry.Name}
	drivers = []driver{ours, floor, retry}
)

// A NodePort address is the most work: it cannot be known until the pod has a node.
const (
	nodePort  = "listener-class=external-unstable"
	clusterIP = "listener-class=cluster-internal"
)

// shape is a way to ask for a volume.
type shape struct {
	label  string
	volume func(driver, ...string) corev1.VolumeSource
}

var (
	inline    = shape{"inline", driver.inline}
	ephemeral = shape{"ephemeral", driver.ephemeral}
)

func (d driver) inline(options ...string) corev1.VolumeSource {
	volume := testcluster.Inline(options...)
	volume.CSI.Driver = d.name
	return volume
}

func (d driver) ephemeral(options ...string) corev1.VolumeSource {
	volume := testcluster.Ephemeral(options...)
	volume.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName = &d.name
	return volume
}

func (d driver) statefulSet(name string) *appsv1.StatefulSet {
	set := testcluster.Persistent(name, 1, nodePort)
	set.Spec.Template.Spec.Containers[0].Command = command
	set.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = &d.name
	return set
}

// command prints a line, which containerd stamps with the time. It ends at once when asked to.
var command = []string{"sh", "-c", "echo started; trap exit TERM; sleep 86400 & wait"}

func newPod(name string, volume corev1.VolumeSource) *corev1.Pod {
	pod := testcluster.Server(name, volume)
	pod.Spec.Containers[0].Command = command
	return pod
}

func plainPod(name string) *corev1.Pod {
	pod := newPod(name, corev1.VolumeSource{})
	pod.Spec.Volumes, pod.Spec.Containers[0].VolumeMounts = nil, nil
	return pod
}

// readyMade labels the Services that the benchmark makes itself.
const readyMade = "ready-made"

// newService returns a Service for the pod of the same name.
func newService(name string, kind corev1.ServiceType) *corev1.Service {
	service := &corev1.Service{Spec: corev1.ServiceSpec{
		Type: kind, Selector: map[string]string{"app": name}, PublishNotReadyAddresses: true,
		Ports: []corev1.ServicePort{{Name: "http", Port: 8080}},
	}}
	service.Name, service.Labels = name, map[string]string{readyMade: "true"}
	if kind == corev1.ServiceTypeLoadBalancer {
		service.Spec.LoadBalancerClass = new("example.com/manual")
	}
	return service
}

// shuffled keeps any one driver or variant from always following another.
func shuffled[T any](all ...T) []T {
	all = slices.Clone(all)
	rand.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}
