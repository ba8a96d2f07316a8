//go:build integration

package chart

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	controller = "Deployment/listener-controller"
	nodePlugin = "DaemonSet/listener-csi-node"
)

var (
	hexDigest = strings.Repeat("0123456789abcdef", 4)
	comment   = regexp.MustCompile(`#.*`)
)

func podsOf(t *testing.T, r rendering) map[string]corev1.PodTemplateSpec {
	t.Helper()
	return map[string]corev1.PodTemplateSpec{
		"listener-controller": object[appsv1.Deployment](t, r, controller).Spec.Template,
		"listener-csi-node":   object[appsv1.DaemonSet](t, r, nodePlugin).Spec.Template,
	}
}

func TestTwoRenderingsAreEqual(t *testing.T) {
	first := render(t, everything)
	assert.Equal(t, first, render(t, everything))
}

func TestWithoutCertificatesNothingHasTheirRights(t *testing.T) {
	for _, off := range []string{"--set=certificates.enabled=false", "--set=certificates=null"} {
		r := render(t, off, "--set=openshift=true")
		for name, document := range r {
			if !strings.HasPrefix(name, "CustomResourceDefinition/") {
				assert.NotRegexp(t, `(?i)certificate|secrets|privileged\w*: true|Escalation: true|Bidirectional`, comment.ReplaceAllString(document, ""), name)
			}
		}
		plugin := object[appsv1.DaemonSet](t, r, nodePlugin).Spec.Template.Spec.Containers[0].SecurityContext
		assert.Equal(t, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}}, plugin.Capabilities)
		assert.Contains(t, r["SecurityContextConstraints/listener-csi-node"], "allowedCapabilities: [DAC_OVERRIDE, FOWNER]")
	}
}

func TestCommonLabelsAreOnEveryObjectAndInNoSelector(t *testing.T) {
	plain, r := render(t), render(t, everything, "--set=openshift=true")
	common := map[string]string{"cost-centre": "20260101", "billed": "true", "app.kubernetes.io/version": version.Number}
	for name, document := range r {
		var o metav1.PartialObjectMetadata
		require.NoError(t, yaml.Unmarshal([]byte(document), &o))
		assert.Subset(t, o.Labels, common, name)
	}
	for name, pod := range podsOf(t, r) {
		assert.Subset(t, pod.Labels, common, name)
	}
	assert.Contains(t, r["PrometheusRule/listener-csi"], `"team": "platform"`, "an object's own label overrides a common one")
	assert.Contains(t, r["ServiceMonitor/listener-controller"], `"team": "data"`)

	// A workload's selector cannot change, so a new label in it would make every upgrade fail.
	for _, rendered := range []rendering{plain, r} {
		assert.Len(t, object[appsv1.Deployment](t, rendered, controller).Spec.Selector.MatchLabels, 2)
		assert.Len(t, object[appsv1.DaemonSet](t, rendered, nodePlugin).Spec.Selector.MatchLabels, 2)
		assert.Len(t, object[corev1.Service](t, rendered, "Service/listener-controller-metrics").Spec.Selector, 2)
	}
}

func TestDigestPinsBothImages(t *testing.T) {
	for _, pod := range podsOf(t, render(t, "--set=image.repository=example.com/csi,image.digest=sha256:"+hexDigest)) {
		assert.Equal(t, "example.com/csi:"+version.Number+"@sha256:"+hexDigest, pod.Spec.Containers[0].Image)
	}
}

func TestExtrasOverrideTheChartsOwn(t *testing.T) {
	pods := podsOf(t, render(t, everything))
	c, n := pods["listener-controller"].Spec, pods["listener-csi-node"].Spec
	assert.Equal(t, "--sync-period=1h", c.Containers[0].Args[len(c.Containers[0].Args)-1])
	assert.Equal(t, []string{"--v=0", "--v=2"}, n.Containers[0].Args[len(n.Containers[0].Args)-2:])
	assert.Equal(t, []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: "419430KiB"}, {Name: "GOGC", Value: "100"}}, c.Containers[0].Env)
	assert.Equal(t, "status.hostIP", n.Containers[0].Env[len(n.Containers[0].Env)-1].ValueFrom.FieldRef.FieldPath)

	require.Len(t, c.TopologySpreadConstraints, 1)
	assert.Subset(t, pods["listener-controller"].Labels, c.TopologySpreadConstraints[0].LabelSelector.MatchLabels)
	assert.NotSubset(t, pods["listener-csi-node"].Labels, c.TopologySpreadConstraints[0].LabelSelector.MatchLabels)
}

// The test cluster enforces no NetworkPolicy, so this compares the policies with the pods.
func TestNetworkPoliciesAdmitEachPortOfTheirPods(t *testing.T) {
	r := render(t, everything)
	for name, pod := range podsOf(t, r) {
		policy := object[networkingv1.NetworkPolicy](t, r, "NetworkPolicy/"+name).Spec
		assert.Subset(t, pod.Labels, policy.PodSelector.MatchLabels)
		var served, admitted []string
		for _, port := range pod.Spec.Containers[0].Ports {
			served = append(served, port.Name)
		}
		for _, rule := range policy.Ingress {
			admitted = append(admitted, rule.Ports[0].Port.String())
			assert.Equal(t, rule.Ports[0].Port.String() == "metrics", len(rule.From) > 0)
		}
		assert.ElementsMatch(t, served, admitted)
		assert.Len(t, policy.Egress[0].Ports, 3)
		assert.Equal(t, "198.18.0.1/32", policy.Egress[0].To[0].IPBlock.CIDR)
	}
}

func TestOptionalKindsAreOffByDefault(t *testing.T) {
	for name := range render(t) {
		assert.NotRegexp(t, "^(NetworkPolicy|ServiceMonitor|PrometheusRule|SecurityContextConstraints|MutatingAdmissionPolicy\\w*)/", name)
	}
	for _, flag := range []string{"--api-versions=security.openshift.io/v1", "--set=openshift=true"} {
		assert.Contains(t, render(t, flag), "SecurityContextConstraints/listener-csi-node")
	}
}

func TestInjectionIsRenderedInTheNewestVersionThatIsServed(t *testing.T) {
	const (
		policy, binding = "MutatingAdmissionPolicy/listener-csi-inject", "MutatingAdmissionPolicyBinding/listener-csi-inject"
		v1, beta        = "admissionregistration.k8s.io/v1", "admissionregistration.k8s.io/v1beta1"
		hasV1, hasBeta  = "--api-versions=" + v1 + "/MutatingAdmissionPolicy", "--api-versions=" + beta + "/MutatingAdmissionPolicy"
	)
	for want, flags := range map[string][]string{v1: {hasBeta, hasV1}, beta: {hasBeta}} {
		r := render(t, flags...)
		assert.Equal(t, want, object[registrationv1.MutatingAdmissionPolicy](t, r, policy).APIVersion)
		assert.Equal(t, want, object[registrationv1.MutatingAdmissionPolicyBinding](t, r, binding).APIVersion)
	}
	assert.NotContains(t, render(t, hasV1, "--set=injection.enabled=false"), policy)
	assert.NotContains(t, render(t, "--kube-version=1.36.0"), policy, "with no cluster to ask, the version may be Helm's guess")
}

func TestEveryExampleClassIsAcceptedAsAValue(t *testing.T) {
	files, err := filepath.Glob("../../examples/classes/*.yaml")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		var class v1alpha1.ListenerClass
		require.NoError(t, yaml.Unmarshal(text, &class))
		values, err := yaml.Marshal(map[string]map[string]v1alpha1.ListenerClassSpec{"listenerClasses": {class.Name: class.Spec}})
		require.NoError(t, err)
		valuesFile := filepath.Join(t.TempDir(), "values.yaml")
		require.NoError(t, os.WriteFile(valuesFile, values, 0o600))
		assert.Contains(t, render(t, "--values", valuesFile)[controller], "--listener-classes=", file)
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	clean := render(t, "--set=preset=stable-nodes,kubeletDir=/data/kubelet,logFormat=json,commonLabels.team=data,image.digest=sha256:"+hexDigest)
	typed := render(t, "--set=preset= Stable-Nodes,kubeletDir=/data/kubelet/ ,logFormat=JSON ,commonLabels.team= data,image.digest= "+strings.ToUpper(hexDigest))
	assert.Equal(t, clean, typed)
	for _, pod := range podsOf(t, clean) {
		assert.Contains(t, pod.Spec.Containers[0].Args, "--logging-format=json")
	}
}

func TestBadValueIsNamed(t *testing.T) {
	for value, words := range map[string][]string{
		`preset="stable"`:                                           {"use ephemeral-nodes, stable-nodes or none"},
		`logFormat="yaml"`:                                          {"use text or json"},
		`kubeletDir="kubelet"`:                                      {"not an absolute path"},
		`controller.replica=3`:                                      {"/controller", "replica"},
		`kubeletdir="/data"`:                                        {"kubeletdir"},
		`image.digest="latest"`:                                     {"image.digest", "64 hexadecimal digits"},
		`commonLabels=["team"]`:                                     {"/commonLabels"},
		`commonLabels.team="a b"`:                                   {"/commonLabels/team"},
		`commonLabels={"app.kubernetes.io/name": "x"}`:              {"commonLabels", "may not set app.kubernetes.io/name"},
		`serviceMonitor.enabled="yes"`:                              {"/serviceMonitor/enabled"},
		`serviceMonitor.interval="30"`:                              {"/serviceMonitor/interval"},
		`prometheusRule.enable=true`:                                {"/prometheusRule", "enable"},
		`networkPolicy.apiServerPorts=[]`:                           {"/networkPolicy/apiServerPorts"},
		`networkPolicy.metricsPeers=[{"cidr": "10.0.0.0/8"}]`:       {"/networkPolicy/metricsPeers/0", "cidr"},
		`controller.extraArgs=["--v", "4"]`:                         {"/controller/extraArgs/1"},
		`node.extraEnv={"A": "b"}`:                                  {"/node/extraEnv"},
		`node.topologySpreadConstraints=[]`:                         {"/node/topologySpreadConstraints"},
		`controller.topologySpreadConstraints=[{"maxSkew": 1}]`:     {"/controller/topologySpreadConstraints/0", "topologyKey"},
		`listenerClasses=[{"name": "a"}]`:                           {"/listenerClasses"},
		`listenerClasses={"My Class": {"serviceType": "NodePort"}}`: {"My Class"},
		`listenerClasses.a={"serviceType": "nodeport"}`:             {"/listenerClasses/a/serviceType", "NodePort"},
		`listenerClasses.a={"spec": {"serviceType": "NodePort"}}`:   {"/listenerClasses/a", "'spec' not allowed"},
		`listenerClasses.a={"serviceType": "LoadBalancer", "sharedLoadBalancer": {"firstport": 1}}`: {"/listenerClasses/a/sharedLoadBalancer", "firstport"},
	} {
		_, err := tryRender(t, "--set-json", value)
		for _, word := range words {
			assert.ErrorContains(t, err, word, value)
		}
	}
}
