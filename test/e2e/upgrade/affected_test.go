//go:build cluster

package upgrade

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

// The check's warnings must come true, and so must its way to keep an override.
func TestCheckForetellsWhatAnUpgradeAffects(t *testing.T) {
	s := testcluster.New(t)
	require.NoError(t, withHelm(lastRelease))
	controller.awaitBuild(s, lastRelease)
	nodePlugin.awaitBuild(s, lastRelease)

	const (
		ofTeam = "{serviceType: LoadBalancer, serviceAnnotations: {example.com/team: platform}}"
		ranged = "{serviceType: LoadBalancer, serviceOverrides: {spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}}"
	)
	kept := s.Class(ofTeam)
	for name, c := range map[string]struct{ class, annotations, spec string }{
		"kept":    {kept, "example.com/team: data", ""},
		"closed":  {s.Class(ofTeam), "example.com/team: data", ""},
		"widened": {s.Class(ranged), "", "loadBalancerSourceRanges: [0.0.0.0/0]"},
	} {
		s.Listener(name, "className: "+c.class+", ports: [{name: http, port: 8080}], objectOverrides: [{apiVersion: v1, kind: Service,"+
			" metadata: {name: "+name+", namespace: $NAMESPACE, annotations: {"+c.annotations+"}}, spec: {"+c.spec+"}}]")
		s.Create(testcluster.Server(name, testcluster.Inline("listener-name="+name)))
	}
	set := testcluster.Persistent("db", 1, "listener-class=external-unstable")
	set.Spec.Template.Spec.Containers = append(set.Spec.Template.Spec.Containers, corev1.Container{
		Name: "agent", Image: "busybox:1", Command: []string{"sh", "-c", "sleep 9999" + testcluster.UntilTerminated},
		Ports: []corev1.ContainerPort{{Name: "agent", ContainerPort: 8200}},
	})
	s.Create(set)
	endpoints := map[string]string{}
	for _, pod := range []string{"closed", "widened", "db-0"} {
		endpoints[pod] = s.Reach(pod)
	}
	stopAsking := s.KeepAsking("kept")
	assert.Equal(t, []string{"closed Closed", "kept Closed", "widened InvalidOverrides", "db-0 PortsLeftOut"}, foretold(s))

	docs := testcluster.NewManualIn(t, checkoutAsOneFile(t))
	t.Setenv("CLASS", kept)
	docs.Follow("install.md", "Keep an override that would be refused")
	assert.Equal(t, []string{"closed Closed", "widened InvalidOverrides", "db-0 PortsLeftOut"}, foretold(s))
	_, err := testcluster.Run("", "helm", "upgrade", "listener-csi", checkout.chart(), "--namespace", testcluster.System, "--reset-values",
		"--take-ownership", "--server-side=true", "--force-conflicts")
	require.NoError(t, err)
	controller.awaitBuild(s, checkout)
	nodePlugin.awaitBuild(s, checkout)

	for name, closed := range map[string]bool{"closed": true, "widened": false} {
		s.AwaitListener(name, v1alpha1.ReasonInvalidOverrides)
		service := testcluster.Get[corev1.Service](s, name)
		assert.Equal(t, closed, service.Spec.Selector[v1alpha1.MountLabelPrefix+"closed"] != "", name)
		assert.Equal(t, endpoints[name], service.Status.LoadBalancer.Ingress[0].IP+":8080", name)
	}
	assert.Contains(t, s.Exec("db-0", "ls /listener/default-address/ports"), "agent")
	predecessor := s.AwaitPod("db-0")
	s.Delete(predecessor)
	s.AwaitPod("db-0", predecessor)
	s.AwaitOutput("db-0", "ls /listener/default-address/ports", "http")
	stopAsking()

	s.Kubectl("delete", "statefulsets,pods,pvc,listeners", "--all")
	s.AwaitNothingLeft()
	require.NoError(t, removeInstallation())
}

// foretold returns the name and reason of each Listener and pod of the namespace that this checkout's check warns of.
func foretold(s *testcluster.Space) (found []string) {
	s.T.Helper()
	// The check fails while versions differ, and reports all the same.
	out, err := testcluster.Run("", testcluster.Path("bin/kubectl-listener"), "check", "-n", s.Name, "-o", "json", "--timeout=20s")
	var report struct {
		Results []struct{ Namespace, Name, Reason string }
	}
	require.NoError(s.T, json.Unmarshal([]byte(out), &report), "%v", err)
	for _, r := range report.Results {
		if r.Namespace == s.Name {
			found = append(found, r.Name+" "+r.Reason)
		}
	}
	return found
}

// checkoutAsOneFile returns a directory that has this checkout's manifests as install.yaml.
func checkoutAsOneFile(t *testing.T) string {
	t.Helper()
	manifests, err := testcluster.Run("", "kubectl", "kustomize", checkout.manifests())
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "install.yaml"), []byte(manifests), 0o600))
	return dir
}
