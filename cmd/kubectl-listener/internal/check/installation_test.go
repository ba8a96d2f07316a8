package check

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

func TestOldestKubernetesIsTheCharts(t *testing.T) {
	chart, err := os.ReadFile("../../../../deploy/helm/listener-csi/Chart.yaml")
	require.NoError(t, err)
	assert.Contains(t, string(chart), `kubeVersion: ">=`+oldestKubernetes+`.0-0"`)
	assert.Equal(t, diagnosis.StateOK, judgeKubernetes("v1.30.0-eks-036c24b").State)
	assert.Equal(t, reasonKubernetesTooOld, judgeKubernetes("v1.29.14+k3s1").Reason)
}

// soundInstallation is version 2.0.0, on the nodes a and b.
func soundInstallation() *installation {
	labelled := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "listener-system", Labels: map[string]string{labelVersion: "2.0.0"}}
	}
	template := func() corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{{Image: "example.com/listener-csi:2.0.0"}}}}
	}
	in := &installation{}
	in.Now = time.Now()
	in.Deployment.Object = &appsv1.Deployment{
		ObjectMeta: labelled(), Spec: appsv1.DeploymentSpec{Template: template()},
		Status: appsv1.DeploymentStatus{Replicas: 1, ReadyReplicas: 1, UpdatedReplicas: 1},
	}
	in.DaemonSet.Object = &appsv1.DaemonSet{ObjectMeta: labelled(), Spec: appsv1.DaemonSetSpec{Template: template()}}
	in.CSIDriver.Object, in.storageClass.Object, in.classes.Object = &storagev1.CSIDriver{}, &storagev1.StorageClass{}, &v1alpha1.ListenerClassList{}
	for range crdPlurals {
		in.crds = append(in.crds, kube.Read[metav1.PartialObjectMetadata]{Object: &metav1.PartialObjectMetadata{ObjectMeta: labelled()}})
	}
	in.nodes.Object, in.csiNodes.Object, in.Plugins.Object = &corev1.NodeList{}, &storagev1.CSINodeList{}, &corev1.PodList{}
	for _, name := range []string{"a", "b"} {
		in.nodes.Object.Items = append(in.nodes.Object.Items, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
		in.csiNodes.Object.Items = append(in.csiNodes.Object.Items, storagev1.CSINode{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{{Name: v1alpha1.DriverName}}},
		})
		in.Plugins.Object.Items = append(in.Plugins.Object.Items, corev1.Pod{
			Spec:   corev1.PodSpec{NodeName: name},
			Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		})
	}
	return in
}

func TestJudgeInstallation(t *testing.T) {
	controller := func(in *installation) *corev1.Container {
		return &in.Deployment.Object.Spec.Template.Spec.Containers[0]
	}
	for name, test := range map[string]struct {
		spoil   func(*installation)
		want    []string
		message string
	}{
		"sound": {spoil: func(*installation) {}},
		"a node that is down": {spoil: func(in *installation) {
			in.nodes.Object.Items[1].Status.Conditions, in.csiNodes.Object.Items[1].Spec.Drivers = nil, nil
		}},
		"nothing is installed": {
			func(in *installation) { in.Deployment.Object, in.DaemonSet.Object, in.CSIDriver.Object = nil, nil, nil }, []string{"Controller Failed NotInstalled"}, "--context",
		},
		"another operator":      {func(in *installation) { in.Deployment.Object, in.DaemonSet.Object = nil, nil }, []string{"Controller Failed NotInstalled"}, "install.md#take-over-from-stackable"},
		"an old CRD":            {func(in *installation) { in.crds[1].Object.Labels[labelVersion] = "1.0.0" }, []string{"API Failed VersionsDiffer"}, "is of version 1.0.0, and the node plugin of 2.0.0"},
		"Stackable's CRD":       {func(in *installation) { in.crds[1].Object.Labels = nil }, []string{"API Failed VersionsDiffer"}, "is of version unknown,"},
		"a missing CRD":         {func(in *installation) { in.crds[2].Object = nil }, []string{"API Failed NotInstalled"}, "listenergroups."},
		"another image":         {func(in *installation) { controller(in).Image = "other" }, []string{"Controller Failed VersionsDiffer"}, "with the image other"},
		"a rollout":             {func(in *installation) { in.Deployment.Object.Status.Replicas = 2 }, []string{"Controller Failed RollingOut"}, "kubectl rollout status"},
		"no StorageClass":       {func(in *installation) { in.storageClass.Object = nil }, []string{"Driver Failed NotInstalled"}, "StorageClass"},
		"no CSIDriver":          {func(in *installation) { in.CSIDriver.Object = nil }, []string{"Driver Failed DriverNotRegistered"}, "CSIDriver"},
		"an unregistered node":  {func(in *installation) { in.csiNodes.Object.Items[1].Spec.Drivers = nil }, []string{"Driver Failed DriverNotRegistered"}, "on node b"},
		"a node without plugin": {func(in *installation) { in.Plugins.Object.Items = in.Plugins.Object.Items[:1] }, []string{"Driver Warning DriverNotRunning"}, "does not run on b"},
		"no node with plugin":   {func(in *installation) { in.Plugins.Object.Items = nil }, []string{"Driver Failed DriverNotRunning"}, "nodeSelector"},
		"a refused class": {
			func(in *installation) {
				controller(in).Args = []string{"--preset=stable-nodes", `--listener-classes={"mine":{"serviceType":"NodePort"}}`, "-preset=none"}
			},
			[]string{"Controller Failed ClassNotFound"}, "has not made mine,",
		},
	} {
		in := soundInstallation()
		test.spoil(in)
		var found []string
		var printed string
		for _, r := range in.judge("2.0.0") {
			if r.State != diagnosis.StateOK {
				found = append(found, r.Kind+" "+string(r.State)+" "+r.Reason)
				printed += r.lines()
				assert.NotEmpty(t, r.Fix, name)
			}
		}
		assert.Equal(t, test.want, found, name)
		assert.Contains(t, printed, test.message, name)
	}
}

func TestNoNodePluginAndAControllerThatCannotBeRead(t *testing.T) {
	in := soundInstallation()
	in.DaemonSet.Object, in.Deployment = nil, kube.Read[appsv1.Deployment]{Err: kubetest.ErrForbidden}
	assert.Contains(t, in.judge("2.0.0"), in.judgeDriver())
	assert.Equal(t, reasonNotInstalled, in.judgeDriver().Reason)
}

func TestImageMustHoldTheProgramsOfTheManifests(t *testing.T) {
	assert.Equal(t, diagnosis.StateOK, soundInstallation().judgeImage("2.0.0").State)
	assert.Contains(t, soundInstallation().judgeImage("2.1.0").lines(), "are 2.1.0, and the manifests and CRDs are 2.0.0")
}

func TestCheckToleratesTaintsOnlyIfEveryNodeHasOne(t *testing.T) {
	in := soundInstallation()
	in.nodes.Object.Items[0].Spec.Taints = []corev1.Taint{{Key: "pool", Effect: corev1.TaintEffectNoSchedule}}
	assert.Empty(t, in.neededTolerations())
	in.nodes.Object.Items[1].Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	assert.Equal(t, []corev1.Toleration{{Key: "pool", Operator: corev1.TolerationOpExists}}, in.neededTolerations())
}
