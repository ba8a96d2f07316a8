package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	// oldestKubernetes is what the chart's kubeVersion admits.
	oldestKubernetes = "1.30"

	labelVersion = "app.kubernetes.io/version"

	injectionPolicy = "listener-csi-inject"

	// settleTime is how long the installation may take to come up, so that the check can follow `kubectl apply` at once.
	settleTime = time.Minute

	installAgain = "install listener-csi again, with all the objects of one release"
)

var (
	crdKind    = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	crdPlurals = []string{"listenerclasses", "listeners", "listenergroups", "podlisteners"}
)

// installation is all that `check` reads before it starts pods.
type installation struct {
	diagnosis.Components

	classes      kube.Read[v1alpha1.ListenerClassList]
	crds         []kube.Read[metav1.PartialObjectMetadata] // in the order of crdPlurals
	storageClass kube.Read[storagev1.StorageClass]
	nodes        kube.Read[corev1.NodeList]
	csiNodes     kube.Read[storagev1.CSINodeList]
}

// checkInstallation prints a result for each part. It returns an error if the check cannot go on.
func (k *checker) checkInstallation(ctx context.Context) (*installation, error) {
	server, err := discovery.NewDiscoveryClientForConfig(k.Config)
	if err != nil {
		return nil, err
	}
	info, err := server.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("reach the API server: %w", err)
	}
	k.results.add(judgeKubernetes(info.GitVersion))

	deadline := time.Now().Add(min(k.timeout, settleTime))
	for first := true; ; first = false {
		in := gatherInstallation(ctx, k.Cluster)
		if err := in.DaemonSet.Err; err != nil {
			return nil, fmt.Errorf("read DaemonSet %s, whose image the check's pods run: %w; ask a cluster administrator to run the check", diagnosis.PluginName, err)
		}
		results := in.judge(k.version)
		mayComeUp := in.Deployment.Object != nil && in.DaemonSet.Object != nil && slices.ContainsFunc(results, isComingUp)
		if !mayComeUp || time.Now().After(deadline) {
			k.results.add(results...)
			if !in.isAbsent() {
				k.results.add(checkInjection(ctx, k.Cluster))
			}
			return in, nil
		}
		if first {
			fmt.Fprintln(k.notices, "Waiting for the installation to come up.")
		}
		if err := kube.Pause(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// isComingUp reports whether a result is a failure that every new installation has for a moment.
func isComingUp(r *result) bool {
	return hasFailed(r) && r.Reason != reasonVersionsDiffer && r.Reason != reasonNotInstalled
}

func gatherInstallation(ctx context.Context, c *kube.Cluster) *installation {
	in := &installation{}
	in.ReadController(ctx, c)
	in.ReadDriver(ctx, c)
	for _, plural := range crdPlurals {
		in.crds = append(in.crds, kube.GetMetadata(ctx, c, crdKind, "", plural+"."+v1alpha1.GroupName))
	}
	in.storageClass = kube.Get[storagev1.StorageClass](ctx, c, "", v1alpha1.DriverName)
	in.classes = kube.List[v1alpha1.ListenerClassList](ctx, c)
	in.nodes, in.csiNodes = kube.List[corev1.NodeList](ctx, c), kube.List[storagev1.CSINodeList](ctx, c)
	in.Now = c.Now()
	return in
}

// checkInjection says whether the policy that injects volumes is there. Many clusters cannot have it, so that is no failure.
func checkInjection(ctx context.Context, c *kube.Cluster) *result {
	for _, version := range []string{"v1", "v1beta1"} {
		api := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: version}
		policy := kube.GetMetadata(ctx, c, api.WithKind("MutatingAdmissionPolicy"), "", injectionPolicy)
		if meta.IsNoMatchError(policy.Err) {
			continue
		}
		binding := kube.GetMetadata(ctx, c, api.WithKind("MutatingAdmissionPolicyBinding"), "", injectionPolicy)
		switch err := cmp.Or(policy.Err, binding.Err); {
		case err != nil:
			return unreadable(kindInjection, err)
		case policy.Missing() || binding.Missing():
			return passed(kindInjection, "", "no policy, so the annotation %s has no effect; the release has it as inject-%s.yaml", v1alpha1.AnnotationInject, version)
		}
		return passed(kindInjection, "", "the annotation %s gives a new pod a volume", v1alpha1.AnnotationInject)
	}
	return passed(kindInjection, "", "no policy, since the cluster does not serve MutatingAdmissionPolicy; see docs/install.md#injection")
}

func judgeKubernetes(version string) *result {
	if parsed, err := utilversion.ParseGeneric(version); err == nil && parsed.LessThan(utilversion.MustParseGeneric(oldestKubernetes)) {
		return failed(kindKubernetes, "", reasonKubernetesTooOld,
			fmt.Sprintf("the cluster runs %s, and listener-csi needs %s or later", version, oldestKubernetes), "upgrade the cluster").withVersion(version)
	}
	return passed(kindKubernetes, "", "%s", version).withVersion(version)
}

func (in *installation) judge(pluginVersion string) []*result {
	if in.isAbsent() {
		fix := "install it as docs/install.md describes, or check --context"
		if driver := in.CSIDriver.Object; driver != nil && driver.Labels[kube.LabelApp] != "listener-csi" {
			fix = "another operator has its driver's name, so take over from that as docs/install.md#take-over-from-stackable describes"
		}
		return []*result{failed(diagnosis.KindController, "", reasonNotInstalled, "listener-csi is not installed on this cluster", fix)}
	}
	return []*result{in.judgeAPI(), in.judgeController(), in.judgeDriver(), in.judgePlugin(pluginVersion)}
}

func (in *installation) isAbsent() bool { return in.Deployment.Missing() && in.DaemonSet.Missing() }

func versionOf(object metav1.Object) string {
	return cmp.Or(object.GetLabels()[labelVersion], "unknown")
}

// version is that of the node plugin's manifest, which the other parts are compared with.
func (in *installation) version() string {
	if in.DaemonSet.Object == nil {
		return versionOf(in.Deployment.OrEmpty())
	}
	return versionOf(in.DaemonSet.Object)
}

func imageOf(template corev1.PodTemplateSpec) string { return template.Spec.Containers[0].Image }

func (in *installation) judgeAPI() *result {
	for i, crd := range in.crds {
		name := crdPlurals[i] + "." + v1alpha1.GroupName
		switch {
		case crd.Err != nil:
			return unreadable(kindAPI, crd.Err)
		case crd.Missing():
			return failed(kindAPI, "", reasonNotInstalled, fmt.Sprintf("the CRD %s does not exist", name), installAgain)
		case versionOf(crd.Object) != in.version():
			return failed(kindAPI, "", reasonVersionsDiffer,
				fmt.Sprintf("the CRD %s is of version %s, and the node plugin of %s", name, versionOf(crd.Object), in.version()), installAgain).withVersion(versionOf(crd.Object))
		}
	}
	return passed(kindAPI, "", "%s, with %d CRDs", in.version(), len(in.crds)).withVersion(in.version())
}

func (in *installation) judgeController() *result {
	r, deployment := resultOf(diagnosis.KindController, "", in.ControllerLink()), in.Deployment.Object
	if deployment == nil {
		return r
	}
	version := versionOf(deployment)
	if r.State == diagnosis.StateOK {
		r.Message = version + ", " + r.Message
		r = cmp.Or(in.controllerProblem(deployment), r)
	}
	return r.withVersion(version)
}

// controllerProblem finds what is wrong with a controller that runs.
func (in *installation) controllerProblem(deployment *appsv1.Deployment) *result {
	status, wanted := deployment.Status, ptr.Deref(deployment.Spec.Replicas, 1)
	switch plugin := in.DaemonSet.Object; {
	case plugin != nil && (versionOf(deployment) != versionOf(plugin) || imageOf(deployment.Spec.Template) != imageOf(plugin.Spec.Template)):
		return failed(diagnosis.KindController, "", reasonVersionsDiffer, fmt.Sprintf("the controller is %s with the image %s, and the node plugin is %s with %s",
			versionOf(deployment), imageOf(deployment.Spec.Template), versionOf(plugin), imageOf(plugin.Spec.Template)), installAgain)
	case status.ObservedGeneration < deployment.Generation || status.UpdatedReplicas < max(wanted, status.Replicas):
		return rollingOut(diagnosis.KindController, "deployment", deployment)
	case meta.IsNoMatchError(in.classes.Err):
		return failed(diagnosis.KindController, "", reasonRollingOut, "the API server does not serve ListenerClasses", installAgain)
	}
	if missing := in.missingClasses(); len(missing) > 0 {
		return failed(diagnosis.KindController, "", v1alpha1.ReasonClassNotFound, "the controller has not made "+explain.List(missing)+", of the Helm values preset and listenerClasses",
			fmt.Sprintf("see `kubectl logs -n %s -l %s=controller --tail=-1` for what the API server has refused", deployment.Namespace, kube.LabelComponent))
	}
	return nil
}

// missingClasses returns the names of the classes that the controller's arguments ask for, and that do not exist.
func (in *installation) missingClasses() []string {
	if in.classes.Object == nil {
		return nil
	}
	preset, _ := exposure.Preset(in.controllerFlag("preset")) // The controller does not start with a bad flag.
	declared, _ := exposure.ParseDeclaredClasses(in.controllerFlag("listener-classes"))
	var wanted []string
	for _, class := range preset {
		wanted = append(wanted, class.Name)
	}
	return slices.DeleteFunc(cleanNames(append(wanted, slices.Sorted(maps.Keys(declared))...)), func(name string) bool {
		return slices.ContainsFunc(in.classes.Object.Items, func(class v1alpha1.ListenerClass) bool { return class.Name == name })
	})
}

// controllerFlag returns the value of one of the controller's flags, or "". As for the controller, the last one counts, and
// one without a value is true.
func (in *installation) controllerFlag(name string) string {
	if in.Deployment.Object == nil {
		return ""
	}
	for _, argument := range slices.Backward(in.Deployment.Object.Spec.Template.Spec.Containers[0].Args) {
		switch flag, value, hasValue := strings.Cut(argument, "="); {
		case strings.TrimLeft(flag, "-") != name:
		case hasValue:
			return value
		default:
			return "true"
		}
	}
	return ""
}

func rollingOut(kind, resource string, workload metav1.Object) *result {
	return failed(kind, "", reasonRollingOut, "some of its pods are not of the current version yet",
		fmt.Sprintf("see `kubectl rollout status -n %s %s/%s`", workload.GetNamespace(), resource, workload.GetName()))
}

func (in *installation) judgeDriver() *result {
	switch plugin := in.DaemonSet.Object; {
	case plugin == nil:
		return failed(diagnosis.KindDriver, "", reasonNotInstalled, "the cluster has no DaemonSet "+diagnosis.PluginName, installAgain)
	case in.storageClass.Missing():
		return failed(diagnosis.KindDriver, "", reasonNotInstalled, "the StorageClass "+v1alpha1.DriverName+" does not exist, so claims get no volume", installAgain)
	case plugin.Status.ObservedGeneration < plugin.Generation:
		return rollingOut(diagnosis.KindDriver, "daemonset", plugin)
	}
	if err := cmp.Or(in.nodes.Err, in.csiNodes.Err, in.Plugins.Err); err != nil {
		return unreadable(diagnosis.KindDriver, err).withVersion(in.version())
	}
	return in.judgeNodes().withVersion(in.version())
}

// judgeNodes judges the node plugin on every Linux node that is ready. The others run no pod that could need it.
func (in *installation) judgeNodes() *result {
	pluginsOn, csiNodes := map[string][]corev1.Pod{}, map[string]*storagev1.CSINode{}
	for _, pod := range in.Plugins.Object.Items {
		pluginsOn[pod.Spec.NodeName] = append(pluginsOn[pod.Spec.NodeName], pod)
	}
	for _, node := range in.csiNodes.Object.Items {
		csiNodes[node.Name] = &node
	}
	var served int
	var leftOut []string
	var firstLeftOut *diagnosis.Link
	for _, node := range in.nodes.Object.Items {
		if !kube.NodeReady(&node) || node.Labels[corev1.LabelOSStable] == "windows" {
			continue
		}
		on := diagnosis.NodeFacts{Name: node.Name}
		on.Node.Object, on.CSINode.Object, on.Plugins.Object = &node, csiNodes[node.Name], &corev1.PodList{Items: pluginsOn[node.Name]}
		switch l := in.DriverLink(on); {
		case l.State == diagnosis.StateOK:
			served++
		case len(pluginsOn[node.Name]) == 0 && !in.CSIDriver.Missing():
			leftOut, firstLeftOut = append(leftOut, node.Name), cmp.Or(firstLeftOut, l)
		default:
			return resultOf(diagnosis.KindDriver, "", l)
		}
	}
	switch plugin := in.DaemonSet.Object; {
	case served == 0 && firstLeftOut == nil:
		return failed(diagnosis.KindDriver, "", diagnosis.ReasonNodeNotReady, "the cluster has no Linux node that is ready", "see `kubectl get nodes`")
	case served == 0:
		return resultOf(diagnosis.KindDriver, "", firstLeftOut)
	case plugin.Status.UpdatedNumberScheduled < plugin.Status.DesiredNumberScheduled:
		return rollingOut(diagnosis.KindDriver, "daemonset", plugin)
	case firstLeftOut != nil: // The administrator may mean that.
		return failed(diagnosis.KindDriver, "", firstLeftOut.Reason, "it does not run on "+explain.List(leftOut)+", so no pod can mount a listener volume there", firstLeftOut.Fix).as(diagnosis.StateWarning)
	}
	return passed(diagnosis.KindDriver, "", "%s, registered on every node that is ready (%d)", in.version(), served)
}

func (in *installation) judgePlugin(version string) *result {
	if version != in.version() {
		return failed(kindPlugin, "", reasonVersionsDiffer, fmt.Sprintf("this plugin is %s, and the cluster has %s, so `why` may judge by other rules than the controller", version, in.version()),
			"use the plugin of the cluster's release").as(diagnosis.StateWarning).withVersion(version)
	}
	return passed(kindPlugin, "", "%s", version).withVersion(version)
}

// judgeImage compares what the image's programs say of themselves with the manifests. A tag would not prove that.
func (in *installation) judgeImage(version string) *result {
	image := imageOf(in.DaemonSet.Object.Spec.Template)
	if version != in.version() {
		return failed(kindImage, "", reasonVersionsDiffer, fmt.Sprintf("the programs in %s are %s, and the manifests and CRDs are %s", image, version, in.version()), installAgain).withVersion(version)
	}
	return passed(kindImage, "", "%s, in %s", version, image).withVersion(version)
}
