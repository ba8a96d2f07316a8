//go:build cluster

// Package lifecycle installs, upgrades, breaks and removes things, so its tests run one at a time.
// They run the commands of the docs, from a directory outside the checkout.
package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

const httpPort = "ports: [{name: http, port: 8080}]"

// installed installs with Helm, unless an earlier test has, and returns a namespace for the test.
func installed(t *testing.T) *testcluster.Space {
	t.Helper()
	s := testcluster.New(t)
	if _, err := testcluster.Find[storagev1.CSIDriver](s, v1alpha1.DriverName); err != nil {
		followInstall(t, "With Helm")
	}
	require.NoError(t, testcluster.AwaitInstallation())
	return s
}

// uninstalled removes what earlier tests have installed, but for the CRDs, and returns a namespace for the test.
func uninstalled(t *testing.T) *testcluster.Space {
	t.Helper()
	testcluster.NewManual(t).Uninstall()
	return testcluster.New(t)
}

// followInstall runs commands of install.md that need no file from earlier ones.
func followInstall(t *testing.T, heading string, more ...string) {
	t.Helper()
	testcluster.NewManual(t).Follow("install.md", heading, more...)
}
