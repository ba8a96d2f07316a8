package csi

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	byName  = "name"
	workers = 4
)

// volume is one listener volume of one pod.
type volume struct {
	target    string
	handle    string
	pod       types.UID
	namespace string // empty for a volume without a note of it, until kubelet repeats its publish call
}

// tracked is a volume whose files we keep current.
type tracked struct {
	volume         // guarded by volumes.mu
	published bool // whether kubelet has published it to this process; guarded likewise

	// owesPublishLine is set from kubelet's first call for a new volume until one of its calls succeeds.
	owesPublishLine atomic.Bool

	disk      sync.Mutex // held while the directory is written; guards the fields below
	shown     summary
	ours      volumefiles.Ours
	swept     time.Time
	leftovers []string // replaced, unmounted files that the last sweep found, and the next one removes
	removed   bool
}

// isGone reports whether the volume has been unpublished, or has no directory. The caller holds t.disk.
func (t *tracked) isGone(target string) bool {
	_, err := os.Lstat(target)
	return t.removed || errors.Is(err, fs.ErrNotExist)
}

// volumes keeps the files of this node's volumes in step with their PodListeners.
type volumes struct {
	podsDir  string
	nodeName string
	launcher string       // see Options
	watchErr func() error // see source
	informer toolscache.SharedIndexInformer
	queue    workqueue.TypedRateLimitingInterface[string] // of targets
	// writing limits how many volumes are written at a time. kubelet publishes them all at once, and the files of a large
	// group take megabytes while they are rendered.
	writing chan struct{}

	patience patience

	mu       sync.Mutex
	byTarget map[string]*tracked
	changed  chan struct{}
}

func newVolumes(source source, options Options, patience patience) (*volumes, error) {
	vs := &volumes{
		podsDir: filepath.Join(options.KubeletDir, "pods"), nodeName: options.NodeName, launcher: options.Launcher, watchErr: source.watchErr,
		patience: patience, byTarget: map[string]*tracked{}, changed: make(chan struct{}), writing: make(chan struct{}, workers),
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 2*time.Second)),
		informer: toolscache.NewSharedIndexInformer(source.objects, &v1alpha1.PodListeners{}, 0, toolscache.Indexers{
			byName: func(object any) ([]string, error) { return []string{object.(*v1alpha1.PodListeners).Name}, nil },
		}),
	}
	for _, v := range mountedVolumes(vs.podsDir) {
		vs.byTarget[v.target] = &tracked{volume: v}
		vs.byTarget[v.target].ours.Inherit(v.target)
	}
	_, err := vs.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: vs.onChange, DeleteFunc: vs.onChange, UpdateFunc: func(_, object any) { vs.onChange(object) },
	})
	return vs, errors.Join(err, vs.informer.SetTransform(func(object any) (any, error) {
		object.(*v1alpha1.PodListeners).ManagedFields = nil
		return object, nil
	}))
}

func (vs *volumes) run(ctx context.Context) {
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for vs.work() {
			}
		})
	}
	running.Go(func() { vs.keepTrimming(ctx) })
	vs.informer.RunWithContext(ctx)
	vs.queue.ShutDown()
	running.Wait()
}

// onChange queues the volumes of a PodListeners that has changed, and wakes the calls that wait.
func (vs *volumes) onChange(item any) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if object, ok := item.(*v1alpha1.PodListeners); ok {
		for target, t := range vs.byTarget {
			if v1alpha1.PodListenersName(t.pod) == object.Name {
				vs.queue.Add(target)
			}
		}
	}
	close(vs.changed)
	vs.changed = make(chan struct{})
}

// changes returns a channel that is closed at the next change to any PodListeners.
func (vs *volumes) changes() <-chan struct{} {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.changed
}

// lookUp returns the PodListeners of a volume's pod, and what it says about the volume. Either may be nil.
func (vs *volumes) lookUp(v volume) (*v1alpha1.PodListeners, *volumefiles.Content) {
	items, _ := vs.informer.GetIndexer().ByIndex(byName, v1alpha1.PodListenersName(v.pod)) // Only an unknown index fails.
	items = slices.DeleteFunc(items, func(item any) bool {
		return v.namespace != "" && item.(*v1alpha1.PodListeners).Namespace != v.namespace
	})
	// The name holds the pod's UID. So if there are two, one is a forgery in another namespace, and neither is trusted.
	if len(items) != 1 {
		return nil, nil
	}
	object := items[0].(*v1alpha1.PodListeners)
	for name, entry := range object.Spec.Listeners {
		if entry.VolumeHandle == v.handle && len(entry.IngressAddresses) > 0 {
			return object, &volumefiles.Content{Entry: &entry, Extras: object.Spec.Extras[name]}
		}
	}
	for name, extras := range object.Spec.Extras {
		// An entry that Stackable's operator has written has no handle, and its volume must keep its addresses.
		if _, hasEntry := object.Spec.Listeners[name]; !hasEntry && extras.VolumeHandle == v.handle && extras.GroupName != "" {
			return object, &volumefiles.Content{Extras: extras}
		}
	}
	return object, nil
}

// wasPublished reports whether kubelet has published a volume to this process.
func (vs *volumes) wasPublished(target string) bool {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return vs.byTarget[target] != nil && vs.byTarget[target].published
}

// publish writes a volume's files if it has an entry, and keeps them current from now on. isNew is false if kubelet
// is only repeating the call, as it does every minute or so for a running pod.
func (vs *volumes) publish(v volume, isNew bool) error {
	vs.mu.Lock()
	t := vs.byTarget[v.target]
	if t == nil {
		t = &tracked{}
		vs.byTarget[v.target] = t
	}
	t.volume, t.published = v, true
	vs.mu.Unlock()
	// If this call fails, the queue may write the files before kubelet calls again. That call will not count as new.
	if isNew {
		t.owesPublishLine.Store(true)
	}

	// No mount: kubelet hands the plain directory to the container.
	if err := os.MkdirAll(v.target, 0o755); err != nil { //nolint:gosec // Pods of any user read it.
		return err
	}
	if err := vs.refresh(v.target); err != nil {
		vs.queue.AddRateLimited(v.target)
		return err
	}
	if complete, _ := volumefiles.Inspect(v.target); !complete {
		return errors.New("its entry in PodListeners has gone")
	}
	if t.owesPublishLine.Swap(false) {
		t.disk.Lock()
		defer t.disk.Unlock()
		t.shown.logger(v.target).Info("Published volume")
	}
	return nil
}

func (vs *volumes) unpublish(target string) error {
	vs.mu.Lock()
	t := vs.byTarget[target]
	delete(vs.byTarget, target)
	vs.mu.Unlock()
	if t == nil {
		return volumefiles.RemoveVolume(target)
	}
	t.disk.Lock()
	defer t.disk.Unlock()
	t.removed = true
	t.shown.logger(target).Info("Unpublished volume")
	return volumefiles.RemoveVolume(target)
}

func (vs *volumes) work() bool {
	target, shutDown := vs.queue.Get()
	if shutDown {
		return false
	}
	defer vs.queue.Done(target)
	if err := vs.refresh(target); err != nil {
		klog.ErrorS(err, "Keeping the last good files", "target", target)
		vs.queue.AddRateLimited(target)
		return true
	}
	vs.queue.Forget(target)
	return true
}

// refresh brings a volume's files up to date with its entry. If there is no entry, the files stay as they are.
func (vs *volumes) refresh(target string) error {
	vs.mu.Lock()
	t := vs.byTarget[target]
	if t == nil {
		vs.mu.Unlock()
		return nil
	}
	v := t.volume
	vs.mu.Unlock()

	t.disk.Lock()
	defer t.disk.Unlock()
	if t.isGone(target) {
		return nil // Only a publish makes the directory.
	}
	sweepErr := vs.sweep(target, t) // Sweep first, because that may free the disk space that the write needs.
	return errors.Join(sweepErr, vs.write(v, t))
}

func (vs *volumes) write(v volume, t *tracked) error {
	object, content := vs.lookUp(v)
	if content == nil {
		return nil
	}
	vs.writing <- struct{}{}
	defer func() { <-vs.writing }()
	hadFiles := t.shown.known
	if !hadFiles { // An earlier plugin may have written them.
		hadFiles, _ = volumefiles.Inspect(v.target)
	}
	// The launcher comes first, because the files are what makes a new volume complete. A running pod gets its new files
	// even if the launcher cannot be copied.
	launcherErr := vs.copyLauncher(v.target, content)
	if launcherErr != nil && !hadFiles {
		return launcherErr
	}
	changed, err := volumefiles.Write(v.target, *content)
	if changed {
		vs.queue.AddAfter(v.target, vs.patience.reader)
	}
	if changed || err == nil {
		t.ours.Wrote(content, vs.launcher)
	}
	if err != nil {
		return err
	}
	shown := summaryOf(object, content)
	if changed && hadFiles {
		logWrite(v.target, t.shown, shown)
	}
	t.shown = shown
	return errors.Join(launcherErr, volumefiles.NoteNamespace(v.target, v.namespace))
}

func (vs *volumes) copyLauncher(target string, content *volumefiles.Content) error {
	if !content.Extras.Launcher {
		return nil
	}
	forbidden, err := volumefiles.ForbidsPrograms(target)
	if forbidden {
		return fmt.Errorf("the launcher cannot work on this node, because %s is on a file system that is mounted noexec, and so is every "+
			"volume in it; mount it without noexec, or drop the option launcher and have the server read a file.<name>", vs.podsDir)
	}
	if err == nil {
		err = volumefiles.CopyLauncher(target, vs.launcher)
	}
	if err != nil {
		return fmt.Errorf("copy the launcher: %w", err)
	}
	return nil
}
