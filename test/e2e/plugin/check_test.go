//go:build cluster

package plugin

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
	"github.com/listener-csi/listener-csi/test/testcluster"
)

type checkResult struct{ Kind, Name, State, Reason, Message, Fix, Version, Address string }

// restricted returns a namespace as strict as a platform team's: it has a quota, and the Pod Security level "restricted".
func restricted(t *testing.T) *testcluster.Space {
	t.Helper()
	t.Parallel()
	s := testcluster.New(t)
	s.Kubectl("label", "namespace", s.Name, "pod-security.kubernetes.io/enforce=restricted")
	s.Kubectl("create", "quota", "strict", "--hard=requests.cpu=2,limits.cpu=2,requests.memory=1Gi,limits.memory=1Gi")
	testcluster.Await(s, "strict", func(c *assert.CollectT, quota *corev1.ResourceQuota) { assert.NotEmpty(c, quota.Status.Hard) })
	return s
}

// checkClasses runs the check, and returns its exit code, and its results by the name of the class or the kind of the part.
func checkClasses(s *testcluster.Space, flags ...string) (int, map[string]checkResult) {
	s.T.Helper()
	out := run(s.T, command(s, "check", append(flags, "-o", "json")...))
	var report struct {
		Passed  bool
		Results []checkResult
	}
	require.NoError(s.T, json.Unmarshal([]byte(out.stdout), &report), out.stderr)
	assert.Equal(s.T, out.code == 0, report.Passed)
	results := map[string]checkResult{}
	for _, r := range report.Results {
		if r.Kind == "ListenerClass" {
			results[r.Name] = r
		} else {
			results[r.Kind] = r
		}
	}
	assert.Empty(s.T, leftBehind(s))
	return out.code, results
}

func leftBehind(s *testcluster.Space) string {
	return s.Kubectl("get", "jobs,pods,pvc,services,listeners", "-o", "name")
}

func TestCheckReachesAPodOfEachClassOfThePreset(t *testing.T) {
	s := restricted(t)
	out := run(t, command(s, "check", "--class", "cluster-internal, External-Unstable,", "--class", "external-stable"))
	assert.Zero(t, out.code, out.stdout+out.stderr)
	for _, line := range []string{
		`Kubernetes +v1\.`, `API +` + version.Number, `controller +` + version.Number + `, led by`, `node plugin +` + version.Number,
		`kubectl listener +` + version.Number, `image +` + version.Number,
		`injection +no policy`,
		`class cluster-internal +listener-check-.*\.svc\.cluster\.local:8080 is for clients inside the cluster`,
		`class external-unstable +reached its pod at 198\.18\.0\.1\d:3\d{4}`,
		`class external-stable +reached its pod at 198\.18\.64\.\d+:8080`,
		`certificates +verified a pod of external-unstable at 198\.18\.0\.1\d:3\d{4}`,
	} {
		assert.Regexp(t, `(?m)^OK +`+line, out.stdout)
	}
	assert.Contains(t, out.stderr, "a load balancer for external-stable, which may cost money")
	assert.Empty(t, leftBehind(s))
	s.AwaitNothingLeft()
}

func TestCheckWaitsUntilItsSharedLoadBalancerIsGone(t *testing.T) {
	s := restricted(t)
	class := s.Class("{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20009}}")
	code, results := checkClasses(s, "--class", class)
	assert.Zero(t, code, results)
	assert.Regexp(t, `:2000\d$`, results[class].Address)
	testcluster.AwaitGone[corev1.ConfigMap](s, class+"-shared-ports")
}

func TestCheckLeavesASharedLoadBalancerThatOthersUse(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class("{serviceType: LoadBalancer, sharedLoadBalancer: {firstPort: 20000, lastPort: 20009}}")
	s.Listener("podless", "className: "+class+", ports: [{name: http, port: 8080}]") // It has a number, and no EndpointSlice.
	s.AwaitListener("podless", v1alpha1.ReasonReady)
	before := leftBehind(s)
	out := run(t, command(s, "check", "--class", class))
	assert.Zero(t, out.code, out.stdout)
	assert.Equal(t, before, leftBehind(s))
	assert.Len(t, testcluster.Get[corev1.ConfigMap](s, class+"-shared-ports").Data, 1, "the check has kept its number")
}

func TestCheckRefusesAClassThatIsNotForItsNamespace(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class("{serviceType: ClusterIP, allowedNamespaces: {matchLabels: {team: other}}}")
	out := run(t, command(s, "check", "--class", class))
	assert.Equal(t, 2, out.code)
	assert.Contains(t, out.stderr, "may not use")
	assert.Equal(t, 1, strings.Count(out.stderr, class), "it is not among the classes to choose from")
	assert.Empty(t, leftBehind(s))
}

func TestCheckSkipsAClassWhoseOnlyEndpointIsInUse(t *testing.T) {
	t.Parallel()
	s, holder := testcluster.New(t), testcluster.New(t)
	class := s.Class("{serviceType: ClusterIP, advertisedHost: " + s.Name + ".inside}")
	holder.Listener("db", "className: "+class+", ports: [{name: http, port: 8080}]")
	holder.AwaitListener("db", v1alpha1.ReasonReady)
	code, results := checkClasses(s, "--class", class)
	assert.Zero(t, code, results)
	assert.Equal(t, "Skipped InUse", results[class].State+" "+results[class].Reason)
}

func TestCheckExplainsEachClassThatFails(t *testing.T) {
	s := restricted(t)
	classes := map[string]struct{ state, reason, words string }{
		s.Class(testcluster.ManualBalancer):                                                                          {"Failed", "WaitingForLoadBalancer", "after 45s"},
		s.Class("{serviceType: ClusterIP, openshiftRoute: {}}"):                                                      {"Failed", "APINotInstalled", "Route"},
		s.Class("{serviceType: NodePort, advertisedHost: nowhere.example.com}"):                                      {"Failed", "Unreachable", "the name does not resolve here"},
		s.Class("{serviceType: NodePort, advertisedHost: 198.18.0.1}"):                                               {"Failed", "Unreachable", "connection refused"},
		s.Class("{serviceType: LoadBalancer, serviceOverrides: {spec: {loadBalancerSourceRanges: [192.0.2.0/24]}}}"): {"Failed", "Unreachable", "source ranges"},
		s.Class("{serviceType: ClusterIP, hostPorts: true}"):                                                         {"Skipped", "PodRefused", "a namespace of the level privileged"},
		s.Class(`{serviceType: ClusterIP, advertisedHost: "db-{ordinal}.inside"}`):                                   {"OK", "", "db-0.inside:8080"},
	}
	flags := []string{"--timeout=45s"}
	for class := range classes {
		flags = append(flags, "--class", class)
	}
	code, results := checkClasses(s, flags...)
	assert.Equal(t, 1, code)
	for class, want := range classes {
		r := results[class]
		assert.Equal(t, want.state+" "+want.reason, r.State+" "+r.Reason, r)
		assert.Contains(t, r.Message+r.Fix, want.words)
		assert.Equal(t, want.state != "OK", r.Fix != "", r)
	}
}

func TestCheckDoesNotTakeTheNameOfAReplica(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class(`{serviceType: NodePort, advertisedHost: "db-{ordinal}.example.com"}`)
	s.Listener("db-0", "className: "+class+", ports: [{name: http, port: 80}]")
	out := run(t, command(s, "check", "--class", class))
	assert.Zero(t, out.code)
	assert.Regexp(t, `(?s)Skipped .*the same name as Listener `+s.Name+"/db-0", out.stdout)
}

func TestCheckTriesHostPortsWhereTheyAreAllowed(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	class := s.Class("{serviceType: ClusterIP, hostPorts: true}")
	code, results := checkClasses(s, "--class", class)
	assert.Zero(t, code, results)
	assert.Contains(t, results[class].Message, "reached its pod")
}

func TestCheckNamesWhatItMayNotDo(t *testing.T) {
	t.Parallel()
	s := testcluster.New(t)
	out := run(t, command(s, "check", viewer(s)))
	assert.Equal(t, 2, out.code)
	assert.Contains(t, out.stderr, "ask a cluster administrator")

	out = run(t, command(s, "check", "--class", "externl-stable"))
	assert.Equal(t, 2, out.code)
	assert.Regexp(t, `"externl-stable" does not exist; the cluster has `, out.stderr)

	out = run(t, command(s, "check", "-n", "no-such-namespace"))
	assert.Equal(t, 2, out.code)
	assert.Contains(t, out.stderr, `"no-such-namespace" not found; give -n`)

	s.Kubectl("create", "quota", "none", "--hard=pods=0")
	testcluster.Await(s, "none", func(c *assert.CollectT, quota *corev1.ResourceQuota) { assert.NotEmpty(c, quota.Status.Hard) })
	code, results := checkClasses(s, "--class", "external-unstable")
	assert.Equal(t, 1, code)
	assert.Contains(t, results["external-unstable"].Message, "exceeded quota")
}

func TestCheckThatIsStoppedLeavesNothing(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]os.Signal{"interrupted": os.Interrupt, "killed": os.Kill} {
		t.Run(name, func(t *testing.T) {
			s := restricted(t)
			var stderr bytes.Buffer
			// kubectl replaces itself with the plugin, so the signal reaches that.
			check := command(s, "check", "--class", s.Class(testcluster.ManualBalancer), "--timeout=40s")
			check.Stderr = &stderr
			require.NoError(t, check.Start())
			s.Eventually(func(c *assert.CollectT) {
				var services corev1.ServiceList
				require.NoError(c, s.Client.List(t.Context(), &services, client.InNamespace(s.Name)))
				assert.NotEmpty(c, services.Items)
			})
			require.NoError(t, check.Process.Signal(signal))
			require.Error(t, check.Wait())

			if signal == os.Interrupt {
				assert.Equal(t, 2, check.ProcessState.ExitCode())
				assert.Contains(t, stderr.String(), "interrupted")
			} else {
				require.Contains(t, leftBehind(s), "job.batch/", "only the Job's own deadline can remove it now")
				s.AwaitNothingLeft()
				s.Eventually(func(c *assert.CollectT) {
					left, err := s.TryKubectl("get", "jobs,pods", "-o", "name")
					require.NoError(c, err)
					assert.Empty(c, left)
				})
			}
			assert.Empty(t, leftBehind(s))
		})
	}
}
