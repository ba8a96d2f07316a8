// Package examples checks the rules that every example must keep, since users copy them.
package examples

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// workload is a Pod, or an object of any kind that has a pod template.
type workload struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     struct {
		corev1.PodSpec
		Template             corev1.PodTemplateSpec
		VolumeClaimTemplates []corev1.PersistentVolumeClaim
	}

	file string
}

// workloads returns those of every YAML file in this directory and below.
func workloads(t *testing.T) []workload {
	t.Helper()
	var found []workload
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".yaml" {
			return err
		}
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			if !strings.Contains(document, "containers:") {
				continue
			}
			w := workload{file: path}
			require.NoError(t, yaml.Unmarshal([]byte(document), &w), path)
			require.NotEmpty(t, w.pod().Containers, "this test cannot find the pod of the %s in %s", w.Kind, path)
			found = append(found, w)
		}
		return nil
	}))
	return found
}

func (w workload) pod() corev1.PodSpec {
	if w.Kind == "Pod" {
		return w.Spec.PodSpec
	}
	return w.Spec.Template.Spec
}

// listenerVolumes returns the names of the workload's listener volumes, in any of their forms.
func (w workload) listenerVolumes() []string {
	isListener := func(claim corev1.PersistentVolumeClaimSpec) bool {
		return claim.StorageClassName != nil && *claim.StorageClassName == v1alpha1.StorageClassName
	}
	var names []string
	for _, v := range w.pod().Volumes {
		if v.CSI != nil && v.CSI.Driver == v1alpha1.DriverName || v.Ephemeral != nil && isListener(v.Ephemeral.VolumeClaimTemplate.Spec) {
			names = append(names, v.Name)
		}
	}
	for _, claim := range w.Spec.VolumeClaimTemplates {
		if isListener(claim.Spec) {
			names = append(names, claim.Name)
		}
	}
	return names
}

// The node plugin removes what a container stores in the volume, so a write should fail at once. On the volume's source,
// readOnly would keep the files from getting the pod's SELinux label.
func TestListenerVolumesAreMountedReadOnly(t *testing.T) {
	mounts := 0
	for _, w := range workloads(t) {
		for _, v := range w.pod().Volumes {
			onSource := v.CSI != nil && v.CSI.ReadOnly != nil && *v.CSI.ReadOnly || v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly
			assert.False(t, onSource, "%s: move readOnly from the volume %s to its mounts", w.file, v.Name)
		}
		for _, container := range slices.Concat(w.pod().InitContainers, w.pod().Containers) {
			for _, mount := range container.VolumeMounts {
				if slices.Contains(w.listenerVolumes(), mount.Name) {
					mounts++
					assert.True(t, mount.ReadOnly, "%s: container %s needs readOnly: true on the mount %s", w.file, container.Name, mount.Name)
				}
			}
		}
	}
	assert.Positive(t, mounts)
}

// OpenShift admits an administrator's bare pod under the SCC anyuid. It then refuses the controller's label, because
// neither the controller nor the pod's ServiceAccount may use that SCC. Every account may use restricted-v2.
func TestBarePodsAskForAnSCCThatEveryAccountMayUse(t *testing.T) {
	pods := slices.DeleteFunc(workloads(t), func(w workload) bool { return w.Kind != "Pod" })
	require.NotEmpty(t, pods)
	for _, w := range pods {
		assert.Equal(t, "restricted-v2", w.Metadata.Annotations["openshift.io/required-scc"], w.file)
	}
}

func decode[T v1alpha1.ListenerClass | corev1.ConfigMap](t *testing.T, file string) T {
	t.Helper()
	text, err := os.ReadFile(file)
	require.NoError(t, err)
	var object T
	require.NoError(t, yaml.UnmarshalStrict(text, &object), file)
	return object
}

func TestExternalDNSOfAnyVersionFindsItsAnnotations(t *testing.T) {
	const before, since = "external-dns.alpha.kubernetes.io/", "external-dns.kubernetes.io/"
	classes, _ := filepath.Glob("classes/*.yaml")
	ofRecipes, _ := filepath.Glob("*/class.yaml")
	found := 0
	for _, file := range append(classes, ofRecipes...) {
		class, annotations := decode[v1alpha1.ListenerClass](t, file).Spec, map[string]string{}
		maps.Copy(annotations, class.ServiceAnnotations)
		for key, template := range class.ServiceAnnotationTemplates {
			annotations[key] = string(template)
		}
		for key := range annotations {
			if _, name, _ := strings.Cut(key, "/"); key == before+name || key == since+name {
				found++
				assert.Equal(t, annotations[before+name], annotations[since+name], "%s needs %s under both prefixes", file, name)
			}
		}
	}
	assert.Positive(t, found)
}

func TestEKSClasses(t *testing.T) {
	const aws = "service.beta.kubernetes.io/aws-load-balancer-"
	own, shared := decode[v1alpha1.ListenerClass](t, "classes/eks.yaml").Spec, decode[v1alpha1.ListenerClass](t, "classes/eks-shared.yaml").Spec
	for _, class := range []v1alpha1.ListenerClassSpec{own, shared} {
		assert.Equal(t, new("service.k8s.aws/nlb"), class.LoadBalancerClass)
		assert.Subset(t, class.ServiceAnnotations, map[string]string{
			aws + "scheme":                  "internet-facing",
			aws + "attributes":              "load_balancing.cross_zone.enabled=true",
			aws + "target-group-attributes": "preserve_client_ip.enabled=false",
		})
		hasNodePorts := class.LoadBalancerAllocateNodePorts == nil || *class.LoadBalancerAllocateNodePorts
		assert.Equal(t, map[bool]string{true: "instance", false: "ip"}[hasNodePorts], class.ServiceAnnotations[aws+"nlb-target-type"])
	}
	const ranges, rulesOfASecurityGroup = 2, 60
	require.NotNil(t, shared.SharedLoadBalancer)
	require.NotZero(t, shared.SharedLoadBalancer.PortsPerBalancer, "the default is too many")
	assert.LessOrEqual(t, int(shared.SharedLoadBalancer.PortsPerBalancer)*ranges, rulesOfASecurityGroup)
}

// A pod has no endpoint before it has its address.
func TestKubeVIPClassDoesNotWaitForEndpoints(t *testing.T) {
	class := decode[v1alpha1.ListenerClass](t, "classes/kube-vip.yaml").Spec
	assert.Equal(t, "true", class.ServiceAnnotations["kube-vip.io/allow-reconcile-without-endpoints"])
	assert.Equal(t, "Cluster", class.ServiceExternalTrafficPolicy, "kube-vip ignores the annotation with Local")
}

func TestSourceRangesLeaveNoWayAround(t *testing.T) {
	assert.Equal(t, new(false), decode[v1alpha1.ListenerClass](t, "classes/source-ranges.yaml").Spec.LoadBalancerAllocateNodePorts)
}

func TestVeleroPolicySkipsListenerVolumesAlone(t *testing.T) {
	policies := slices.Collect(maps.Values(decode[corev1.ConfigMap](t, "velero/volume-policy.yaml").Data))
	require.Len(t, policies, 1, "Velero refuses a ConfigMap with more keys")
	assert.YAMLEq(t, "{version: v1, volumePolicies: [{conditions: {csi: {driver: "+v1alpha1.DriverName+"}}, action: {type: skip}}]}", policies[0])
}
