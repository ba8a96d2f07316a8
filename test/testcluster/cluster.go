// Package testcluster lets a test act as a user of the API server that KUBECONFIG names, and as a client outside
// the cluster that hack/cluster.sh has started.
package testcluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/listener-csi/listener-csi/internal/certmanager"
	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// System is the namespace of listener-csi itself.
const System = "listener-system"

// Path returns the path of a file of the repository.
func Path(name string) string {
	dir, _ := os.Getwd()
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return filepath.Join(dir, name)
}

// Config returns the administrator's connection. It never falls back to ~/.kube/config, which may be a real cluster.
func Config() (*rest.Config, error) {
	if os.Getenv("CLUSTER_DIR") == "" {
		return nil, errors.New("there is no test cluster; run this through make, or with -exec 'hack/cluster.sh with'")
	}
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(os.Getenv("CLUSTER_DIR"), "kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	return config, nil
}

// Client returns the administrator's client, which knows every kind that the tests use.
var Client = sync.OnceValues(func() (client.WithWatch, error) {
	log.SetLogger(klog.Background())
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, route.AddToScheme, gatewayv1.Install,
		certmanager.AddToScheme)
	config, err := Config()
	if err = errors.Join(err, builder.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
})

// Run runs a program and returns its output. Its error holds what the program printed.
func Run(stdin, program string, args ...string) (string, error) {
	if _, err := Config(); err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// Install installs listener-csi from deploy/manifests, and waits for it.
func Install() error { return InstallFrom(Path("deploy/manifests")) }

// InstallFrom is Install for a kustomization over those manifests.
func InstallFrom(dir string) error {
	if _, err := Run("", "kubectl", "apply", "--server-side", "-k", dir); err != nil {
		return err
	}
	if err := errors.Join(AwaitCRDs(), AwaitInstallation()); err != nil {
		return err
	}
	// This renews kubectl's cache of kinds. kubectl does that by itself for a kind that it misses, but not for a category.
	_, err := Run("", "kubectl", "api-resources")
	return err
}

// AwaitInstallation waits until both components are rolled out.
func AwaitInstallation() error {
	_, err := Run("", "kubectl", "rollout", "status", "-n", System, "--timeout=2m", "deployment/listener-controller", "daemonset/listener-csi-node")
	return err
}

// StopControllers scales the controller to nothing, and waits until its pods have gone.
func (s *Space) StopControllers() {
	s.T.Helper()
	s.In(System).Kubectl("scale", "deployment/listener-controller", "--replicas=0")
	s.In(System).Kubectl("wait", "--for=delete", "pod", "-l", "app.kubernetes.io/component=controller", "--timeout=90s")
}

// StartControllers undoes StopControllers.
func (s *Space) StartControllers() {
	s.T.Helper()
	s.In(System).Kubectl("scale", "deployment/listener-controller", "--replicas=2")
	require.NoError(s.T, AwaitInstallation())
}

// AwaitCRDs waits until every CRD is served. "kubectl wait" cannot: it fails on one that has no conditions yet.
func AwaitCRDs() error {
	c, err := Client()
	if err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(context.Background(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		var crds apiextensionsv1.CustomResourceDefinitionList
		err := c.List(ctx, &crds)
		return !slices.ContainsFunc(crds.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
			return !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established)
		}), err
	})
}

// Must ends a TestMain whose set-up has failed.
func Must(err error) {
	if err != nil {
		klog.Exit(err)
	}
}
