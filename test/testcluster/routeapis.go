package testcluster

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"
)

// InstallRouteAPI installs the Route CRD that ROUTE_CRD names, or else a small one of our own.
func (s *Space) InstallRouteAPI() {
	s.T.Helper()
	require.NoError(s.T, installRouteAPI())
}

// RemoveRouteAPI deletes the Route CRD. No other test may run meanwhile.
func (s *Space) RemoveRouteAPI() {
	s.T.Helper()
	s.Kubectl("delete", "crd/routes.route.openshift.io")
	installRouteAPI = sync.OnceValue(installRouteCRD)
}

// InstallGatewayAPI installs the standard CRDs of the gateway-api module, whose directory is GATEWAY_API.
func (s *Space) InstallGatewayAPI() {
	s.T.Helper()
	require.NoError(s.T, installGatewayAPI())
}

// These CRDs are large, and applying them takes seconds. So only the first test that needs them does it.
var (
	installRouteAPI   = sync.OnceValue(installRouteCRD)
	installGatewayAPI = sync.OnceValue(func() error {
		files, _ := filepath.Glob(filepath.Join(os.Getenv("GATEWAY_API"), "config/crd/standard/*.yaml"))
		if len(files) == 0 {
			return errors.New("GATEWAY_API does not name the gateway-api module; run this through make")
		}
		isAdmissionPolicy := func(name string) bool { return strings.Contains(name, "_vap_") }
		return installCRDs(slices.DeleteFunc(files, isAdmissionPolicy)...)
	})
)

func installRouteCRD() error {
	return installCRDs(cmp.Or(os.Getenv("ROUTE_CRD"), Path("test/testcluster/testdata/routes.crd.yaml")))
}

func installCRDs(files ...string) error {
	var crds string
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		crds += "\n---\n" + string(text)
	}
	if os.Getenv("KUBERNETES") == "oldest" { // This rule of the TLSRoute CRD needs Kubernetes 1.31.
		crds = strings.ReplaceAll(crds, "!isIP(h)", "true")
	}
	if _, err := Run(crds, "kubectl", "apply", "--server-side", "--filename=-"); err != nil {
		return err
	}
	return AwaitCRDs()
}
