//go:build integration

// Package integration runs the built controller, under the shipped RBAC, against a real API server.
// There is no scheduler, kubelet or garbage collector here: the tests write Nodes and pod status themselves.
//
// Tests that restart the controller or need the server to themselves are not parallel, so they run first, alone.
package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/listener-csi/listener-csi/test/testcluster"
)

// Nothing here empties a deleted namespace, so the range must hold the node ports of all tests together. One test fills it.
const firstNodePort, lastNodePort = 31000, 31299

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, userGroups: ["system:serviceaccounts:listener-system"]}]`

var (
	dir string
	// account is the connection of the controller's ServiceAccount.
	account *rest.Config
	running *controller
	// cloudDNS is the only DNS that the controller asks.
	cloudDNS *dnsServers
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintf(os.Stderr, "%v\nThe controller's log and the audit log are in %s.\n", err, dir)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if dir, err = os.MkdirTemp("", "listener-integration"); err != nil {
		return err
	}
	server := &envtest.Environment{UseExistingCluster: new(false)}
	server.ControlPlane.GetAPIServer().Configure().
		Set("service-cluster-ip-range", "198.18.128.0/18").
		Set("service-node-port-range", fmt.Sprintf("%d-%d", firstNodePort, lastNodePort)).
		Set("enable-admission-plugins", "OwnerReferencesPermissionEnforcement").
		Set("audit-policy-file", filepath.Join(dir, "audit.yaml")).
		Set("audit-log-path", filepath.Join(dir, "log", "audit.log"))
	if os.Getenv("KUBERNETES") != "oldest" {
		server.ControlPlane.GetAPIServer().Configure().
			Set("feature-gates", "MutatingAdmissionPolicy=true").
			Set("runtime-config", "admissionregistration.k8s.io/v1beta1=true")
	}
	if err := os.WriteFile(filepath.Join(dir, "audit.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	admin, err := server.Start()
	if err != nil {
		return fmt.Errorf("start the API server (run this through make test-integration): %w", err)
	}
	defer func() { err = errors.Join(err, server.Stop()) }()
	if err := install(server.KubeConfig, admin); err != nil {
		return err
	}
	if cloudDNS, err = startDNS(dir); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cloudDNS.stop()) }()
	if running, err = startController(account); err != nil {
		return err
	}
	// The first test may stop the controller at once, which is clean only after it has begun to handle signals.
	if _, err := running.awaitIdle(); err != nil {
		return errors.Join(fmt.Errorf("wait for the controller: %w", err), running.stop())
	}
	code := m.Run()
	if err := running.stop(); err != nil || code != 0 {
		return errors.Join(errors.New("FAIL"), err)
	}
	if flag.Lookup("test.run").Value.String() == "" {
		if err := checkEveryVerbWasNeeded(); err != nil {
			return err
		}
	}
	return os.RemoveAll(dir)
}

func install(kubeconfig []byte, admin *rest.Config) error {
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "kubeconfig"), kubeconfig, 0o600),
		os.Setenv("CLUSTER_DIR", dir),
		os.Setenv("KUBECONFIG", filepath.Join(dir, "kubeconfig")),
		os.Setenv("KUBECACHEDIR", filepath.Join(dir, "cache")),
		os.Setenv("PATH", os.Getenv("KUBEBUILDER_ASSETS")+":"+os.Getenv("PATH")),
	); err != nil {
		return err
	}
	_, err := testcluster.Run("", "kubectl", "apply", "--server-side", "-k", testcluster.Path("deploy/manifests"))
	if err = errors.Join(err, testcluster.AwaitCRDs()); err != nil {
		return err
	}
	token, err := testcluster.Run("", "kubectl", "create", "token", "-n", testcluster.System, "listener-controller")
	if err != nil {
		return err
	}
	account = rest.AnonymousClientConfig(admin)
	account.BearerToken = token
	return nil
}
