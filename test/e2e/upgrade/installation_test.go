//go:build cluster

package upgrade

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// build is a source tree whose image is on the nodes. version is the image's tag, and what its programs log.
type build struct{ tree, version string }

func (b build) chart() string     { return filepath.Join(b.tree, "deploy/helm/listener-csi") }
func (b build) manifests() string { return filepath.Join(b.tree, "deploy/manifests") }

// canShare reports whether a build has shared load balancers, groups and the launcher. Only the first release lacks them.
func (b build) canShare() bool { return filepath.Base(b.tree) != "658c2cc" }

// The two builds. TestMain sets them.
var lastRelease, checkout build

func findBuilds() error {
	lastRelease = build{tree: os.Getenv("LAST_RELEASE"), version: "last-release"}
	if lastRelease.tree == "" {
		return errors.New("LAST_RELEASE is not set; run make test-upgrade")
	}
	checkout.tree = testcluster.Path("")
	text, err := os.ReadFile(filepath.Join(checkout.chart(), "Chart.yaml"))
	if err != nil {
		return err
	}
	var chart struct {
		AppVersion string `json:"appVersion"`
	}
	err = yaml.Unmarshal(text, &chart)
	checkout.version = chart.AppVersion
	return err
}

// installer installs a build, or upgrades to it, and does not wait for the pods.
type installer func(b build) error

// withHelm passes the release's values file to both builds, as a user does who keeps an edited copy of it.
func withHelm(b build) error {
	_, err := testcluster.Run("", "helm", "upgrade", "--install", "listener-csi", b.chart(), "--namespace", testcluster.System, "--create-namespace",
		"--values", filepath.Join(lastRelease.chart(), "values.yaml"), "--set", "image.tag="+b.version)
	return err
}

// withKubectl names the image in a kustomization over deploy/manifests.
func withKubectl(b build) error {
	dir, err := os.MkdirTemp("", "kustomization")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(b.manifests())); err != nil {
		return err
	}
	kustomization := fmt.Sprintf("resources: [manifests]\nimages: [{name: localhost/listener-csi, newTag: %q}]\n", b.version)
	if err := os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600); err != nil {
		return err
	}
	_, err = testcluster.Run("", "kubectl", "apply", "--server-side", "-k", dir)
	return err
}

// removeInstallation leaves the cluster as if listener-csi had never been there. Helm's records go with the namespace.
func removeInstallation() error {
	for _, b := range []build{checkout, lastRelease} {
		if _, err := testcluster.Run("", "kubectl", "delete", "-k", b.manifests(), "--ignore-not-found", "--timeout=2m"); err != nil {
			return err
		}
	}
	return nil
}

// component is one of the two programs that run in the cluster. While the patch hold applies to its workload, an
// upgrade changes that workload and leaves its pods as they are. The patch resume lets them follow.
type component struct{ label, workload, hold, resume string }

var (
	controller = &component{
		label: "controller", workload: "deployment/listener-controller",
		hold: `{"spec": {"paused": true}}`, resume: `{"spec": {"paused": false}}`,
	}
	nodePlugin = &component{
		label: "node", workload: "daemonset/listener-csi-node",
		hold: `{"spec": {"updateStrategy": {"type": "OnDelete"}}}`, resume: `{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}`,
	}
)

func (c *component) patch(s *testcluster.Space, patch string) {
	s.T.Helper()
	s.In(testcluster.System).Kubectl("patch", c.workload, "--patch", patch)
}

var loggedVersion = regexp.MustCompile(`"Starting".* version="([^"]*)"`)

// awaitBuild waits until the component has its two pods and no other, and each says in its log that it is of a build.
// An image's tag would not prove that.
func (c *component) awaitBuild(s *testcluster.Space, b build) {
	s.T.Helper()
	system := s.In(testcluster.System)
	system.Eventually(func(collect *assert.CollectT) {
		var pods corev1.PodList
		require.NoError(collect, s.Client.List(s.T.Context(), &pods, client.InNamespace(system.Name), client.MatchingLabels{"app.kubernetes.io/component": c.label}))
		require.Len(collect, pods.Items, 2)
		for _, pod := range pods.Items {
			require.True(collect, testcluster.IsReady(&pod), "pod %s is not ready", pod.Name)
			require.Equal(collect, "localhost/listener-csi:"+b.version, pod.Spec.Containers[0].Image)
			require.Zero(collect, pod.Status.ContainerStatuses[0].RestartCount, "pod %s has crashed", pod.Name)
		}
		for _, pod := range pods.Items {
			log, err := system.TryKubectl("logs", pod.Name)
			require.NoError(collect, err)
			logged := loggedVersion.FindStringSubmatch(log)
			require.NotNil(collect, logged, "pod %s has not logged its version", pod.Name)
			require.Equal(collect, b.version, logged[1], "the version that pod %s runs", pod.Name)
		}
	})
}
