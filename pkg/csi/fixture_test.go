package csi

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	cachetesting "k8s.io/client-go/tools/cache/testing"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	csiSocket          = "plugins/listeners.stackable.tech/csi.sock"
	registrationSocket = "plugins_registry/listeners.stackable.tech-reg.sock"

	// deadline ends a test that hangs. The plugin's patience is longer, so a call that waits wrongly fails the test.
	deadline = 30 * time.Second
	tick     = 5 * time.Millisecond
)

// kubelet plays kubelet, with its directory and its two sockets, to a real plugin. The tests play the controller,
// by changing api. There is one pod, with the UID "1234" in the namespace "db".
type kubelet struct {
	t        *testing.T
	api      *cachetesting.FakeControllerSource
	options  Options
	patience patience

	spec.NodeClient
	registration.RegistrationClient
	stop func() error // ends the plugin, and returns what it ended with
}

func newKubelet(t *testing.T) *kubelet {
	// Not t.TempDir, nor macOS's TMPDIR: both are too long for the path of a socket.
	dir, err := os.MkdirTemp("/tmp", "csi") //nolint:usetesting // See above.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return &kubelet{
		t: t, api: cachetesting.NewFakeControllerSource(),
		options:  Options{NodeName: "node-a", KubeletDir: dir, BootID: "boot-1", Version: "1.2.3"},
		patience: patience{address: time.Hour, controller: time.Hour, reboot: time.Hour, subPath: time.Hour, reader: 200 * time.Millisecond, foreign: time.Hour},
	}
}

// apiDown is an API server that cannot be reached.
var apiDown = source{
	objects: &toolscache.ListWatch{
		ListWithContextFunc:  func(context.Context, metav1.ListOptions) (runtime.Object, error) { return nil, syscall.ECONNREFUSED },
		WatchFuncWithContext: func(context.Context, metav1.ListOptions) (watch.Interface, error) { return nil, syscall.ECONNREFUSED },
	},
	watchErr: func() error { return syscall.ECONNREFUSED },
}

func (k *kubelet) source() source {
	return source{objects: k.api, watchErr: func() error { return nil }}
}

// run runs a plugin until it ends.
func (k *kubelet) run() error {
	k.options.Probes = http.NewServeMux()
	return run(k.ctx(), k.source(), k.options, k.patience)
}

func (k *kubelet) start() *kubelet { return k.startWith(k.source()) }

// startWith starts a plugin in place of the one that runs, if any, and connects as kubelet does.
func (k *kubelet) startWith(source source) *kubelet {
	if k.stop != nil {
		require.NoError(k.t, k.stop())
	}
	k.makeSocketDirs()
	k.options.Probes = http.NewServeMux()
	ctx, cancel := context.WithCancel(k.t.Context())
	ended := inBackground(func() error { return run(ctx, source, k.options, k.patience) })
	stop := sync.OnceValue(func() error { cancel(); return <-ended })
	k.t.Cleanup(func() { _ = stop() })
	k.stop = stop

	require.EventuallyWithT(k.t, func(t *assert.CollectT) {
		k.RegistrationClient = registration.NewRegistrationClient(k.dial(k.path(registrationSocket)))
		info, err := k.GetInfo(k.ctx(), &registration.InfoRequest{})
		require.NoError(t, err)
		k.NodeClient = spec.NewNodeClient(k.dial(info.GetEndpoint()))
	}, deadline, tick)
	return k
}

func (k *kubelet) makeSocketDirs() {
	for _, socket := range []string{csiSocket, registrationSocket} {
		require.NoError(k.t, os.MkdirAll(filepath.Dir(k.path(socket)), 0o755))
	}
}

func (k *kubelet) dial(socket string) *grpc.ClientConn {
	connection, err := grpc.NewClient("unix://"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(k.t, err)
	k.t.Cleanup(func() { _ = connection.Close() })
	return connection
}

func (k *kubelet) ctx() context.Context {
	ctx, cancel := context.WithTimeout(k.t.Context(), deadline)
	k.t.Cleanup(cancel)
	return ctx
}

func (k *kubelet) path(name string) string { return filepath.Join(k.options.KubeletDir, name) }

// target returns the directory of a volume, or of a file in it.
func (k *kubelet) target(handle string, file ...string) string {
	return filepath.Join(k.path("pods/1234/volumes/kubernetes.io~csi"), handle, "mount", filepath.Join(file...))
}

// record notes a volume on disk, as kubelet does before it publishes.
func (k *kubelet) record(driver, handle string) {
	k.write(k.target(handle, "../vol_data.json"), fmt.Sprintf(
		`{"attachmentID":"csi-0f1e","driverName":%q,"nodeName":"node-a","specVolID":%[2]q,"volumeHandle":%[2]q,"volumeLifecycleMode":"Persistent"}`,
		driver, handle))
}

func (k *kubelet) write(path, content string) {
	require.NoError(k.t, os.MkdirAll(filepath.Dir(path), 0o775))
	require.NoError(k.t, os.WriteFile(path, []byte(content), 0o664))
}

// request returns a valid request.
func (k *kubelet) request(handle string) *spec.NodePublishVolumeRequest {
	k.record("listeners.stackable.tech", handle)
	return &spec.NodePublishVolumeRequest{
		VolumeId: handle, TargetPath: k.target(handle),
		VolumeContext: map[string]string{"csi.storage.k8s.io/pod.uid": "1234", "csi.storage.k8s.io/pod.namespace": "db"},
		VolumeCapability: &spec.VolumeCapability{
			AccessType: &spec.VolumeCapability_Mount{Mount: &spec.VolumeCapability_MountVolume{}},
			AccessMode: &spec.VolumeCapability_AccessMode{Mode: spec.VolumeCapability_AccessMode_MULTI_NODE_MULTI_WRITER},
		},
	}
}

// publish, unpublish and awaitAddress act on the volume "vol".
func (k *kubelet) publish() error {
	_, err := k.NodePublishVolume(k.ctx(), k.request("vol"))
	return err
}

// publishWaits starts a publish, and checks that the plugin holds it open.
func (k *kubelet) publishWaits(handle string) <-chan error {
	client, ctx, request := k.NodeClient, k.ctx(), k.request(handle)
	result := inBackground(func() error { _, err := client.NodePublishVolume(ctx, request); return err })
	k.stillWaits(result)
	return result
}

func (k *kubelet) stillWaits(result <-chan error) {
	k.t.Helper()
	select {
	case err := <-result:
		require.Failf(k.t, "the publish did not wait", "it returned %v", err)
	case <-time.After(20 * tick):
	}
}

func (k *kubelet) unpublish() error {
	_, err := k.NodeUnpublishVolume(k.ctx(), &spec.NodeUnpublishVolumeRequest{VolumeId: "vol", TargetPath: k.target("vol")})
	return err
}

// published returns a kubelet whose pod runs on the volume "vol".
func published(t *testing.T, address string) *kubelet {
	k := newKubelet(t).start()
	k.api.Add(podListeners(entry("vol", address)))
	require.NoError(t, k.publish())
	return k
}

// read returns a file of a volume, or the error in its place.
func (k *kubelet) read(handle, file string) string {
	content, err := os.ReadFile(k.target(handle, file))
	if err != nil {
		return err.Error()
	}
	return string(content)
}

func (k *kubelet) address(handle string) string { return k.read(handle, "default-address/address") }

func (k *kubelet) awaitAddress(want string) {
	k.t.Helper()
	require.EventuallyWithT(k.t, func(t *assert.CollectT) { assert.Equal(t, want, k.address("vol")) }, deadline, tick)
}

// list returns the names in a volume that match a pattern.
func (k *kubelet) list(handle, pattern string) []string {
	paths, err := filepath.Glob(k.target(handle, pattern))
	require.NoError(k.t, err)
	for i, path := range paths {
		paths[i] = filepath.Base(path)
	}
	return paths
}

// catchUp returns once the plugin has seen every change so far: it publishes a volume of another pod, which comes later.
func (k *kubelet) catchUp() {
	k.t.Helper()
	handle := rand.Text()
	marker, request := podListeners(entry(handle, "192.0.2.255")), k.request(handle)
	marker.Name, request.VolumeContext["csi.storage.k8s.io/pod.uid"] = "pod-"+handle, handle
	k.api.Add(marker)
	_, err := k.NodePublishVolume(k.ctx(), request)
	require.NoError(k.t, err)
}

func entry(handle string, addresses ...string) v1alpha1.PodListener {
	e := v1alpha1.PodListener{Scope: "Cluster", ListenerName: "web", VolumeHandle: handle, BindPorts: map[string]int32{"http": 8080}}
	for _, address := range addresses {
		e.IngressAddresses = append(e.IngressAddresses, v1alpha1.IngressAddress{Address: address, AddressType: "IP", Ports: map[string]int32{"http": 31080}})
	}
	return e
}

func nodeEntry(address, bootID string) v1alpha1.PodListener {
	e := entry("vol", address)
	e.Scope, e.BootID = "Node", bootID
	return e
}

func podListeners(entries ...v1alpha1.PodListener) *v1alpha1.PodListeners {
	object := &v1alpha1.PodListeners{ObjectMeta: metav1.ObjectMeta{Namespace: "db", Name: "pod-1234"}}
	object.Spec.Listeners = map[string]v1alpha1.PodListener{}
	for i, e := range entries {
		object.Spec.Listeners[fmt.Sprint("listener-", i)] = e
	}
	return object
}

func notReady(reason, message string) *v1alpha1.PodListeners {
	object := podListeners()
	object.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "False", Reason: reason, Message: message}}
	return object
}

func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func requireStatus(t require.TestingT, err error, code codes.Code, message string) {
	require.Equal(t, code, status.Code(err), "error: %v", err)
	require.ErrorContains(t, err, message)
}
