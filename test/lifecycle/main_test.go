//go:build cluster

// Package lifecycle installs, upgrades, breaks and removes things, so its tests run one at a time.
// They run the commands of the docs, from a directory outside the checkout.
package lifecycle

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/listener-csi/listener-csi/internal/testcluster"
)

const httpPort = "ports: [{name: http, port: 8080}]"

// follow runs the first shell block under a heading of a page in docs, with more arguments for its last command.
func follow(t *testing.T, page, heading string, more ...string) {
	t.Helper()
	text, err := os.ReadFile(testcluster.Path("docs/" + page))
	require.NoError(t, err)
	_, section, found := strings.Cut(string(text), "# "+heading+"\n")
	require.True(t, found, "%s has no heading %q", page, heading)
	_, block, _ := strings.Cut(section, "```sh\n")
	block, _, _ = strings.Cut(block, "\n```")

	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "deploy/manifests"), os.DirFS(testcluster.Path("deploy/manifests"))))
	_, err = testcluster.Run("", "sh", "-ec", `cd "$1"; mkdir dist; cp "$2"/*.tgz dist; shift 2; REGISTRY=localhost; `+block+" "+strings.Join(more, " "),
		"-", dir, testcluster.Path("dist"))
	require.NoError(t, err)
}

// installed installs or upgrades by Helm, and returns a namespace for the test.
func installed(t *testing.T, flags ...string) *testcluster.Space {
	t.Helper()
	follow(t, "install.md", "With Helm", append(flags, "--reset-values")...)
	require.NoError(t, testcluster.AwaitInstallation())
	return testcluster.New(t)
}

// keepAsking sends requests to a pod until the function that it returns is called, and none may fail.
func keepAsking(s *testcluster.Space, pod string) (stop func()) {
	s.T.Helper()
	endpoint, before := s.Reach(pod), s.AwaitPod(pod)
	ctx, cancel := context.WithCancel(s.T.Context())
	var asking sync.WaitGroup
	s.T.Cleanup(asking.Wait)
	requests := 0
	asking.Go(func() {
		wait.Until(func() {
			requests++
			answer, err := testcluster.Fetch(context.WithoutCancel(ctx), &http.Transport{}, "http://"+endpoint)
			if !assert.NoError(s.T, err) || !assert.Equal(s.T, pod, answer) {
				cancel()
			}
		}, 20*time.Millisecond, ctx.Done())
	})
	return func() {
		s.T.Helper()
		cancel()
		asking.Wait()
		s.T.Logf("%d requests to %s", requests, pod)
		after := s.AwaitPod(pod)
		assert.Equal(s.T, before.UID, after.UID)
		assert.Zero(s.T, after.Status.ContainerStatuses[0].RestartCount)
	}
}
