package controller

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/listener-csi/listener-csi/internal/leadership"
)

// leader tells whether this replica leads. Every replica keeps its cache and its workers running, but one that does not
// lead ignores all events. When it begins to lead, it looks at every object once; see sweep.go.
type leader struct {
	last atomic.Pointer[term]
	// atStart is called at the start of each term. It is filled before the manager starts.
	atStart []func(term context.Context)
}

// term is an unbroken time for which this replica leads.
type term struct {
	ctx   context.Context // It ends with the term.
	began time.Time
}

// term returns the current term, or nil if this replica does not lead.
func (l *leader) term() *term {
	if t := l.last.Load(); t != nil && t.ctx.Err() == nil {
		return t
	}
	return nil
}

// beganAfter reports whether the current term is younger than a memory. Another leader may then have outdated that memory.
func (l *leader) beganAfter(remembered time.Time) bool {
	t := l.last.Load()
	return t != nil && remembered.Before(t.began)
}

func (l *leader) begin(ctx context.Context) {
	l.last.Store(&term{ctx, time.Now()})
	for _, start := range l.atStart {
		go start(ctx)
	}
}

// joinElection has the replica stand for election once its cache is full. Without an election, it then leads at once.
func (l *leader) joinElection(mgr manager.Manager, options Options) error {
	if !options.LeaderElection {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			l.begin(ctx)
			<-ctx.Done()
			return nil
		}))
	}
	lock, err := newLeaseLock(mgr)
	if err != nil {
		return err
	}
	election, err := leadership.New(controllerName, lock, cmp.Or(options.LeaseDuration, leadership.DefaultLease), l.begin)
	if err != nil {
		return err
	}
	return mgr.Add(election)
}

// newLeaseLock returns the Lease in the pod's namespace, or in that of $KUBECONFIG. controller-runtime's own lock gives
// each call only half of the time that a renewal has, which a slow API server would never meet.
func newLeaseLock(mgr manager.Manager) (resourcelock.Interface, error) {
	namespace, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}).Namespace()
	if err != nil {
		return nil, fmt.Errorf("find the namespace of the Lease: %w", err)
	}
	pod, err := os.Hostname()
	if err != nil {
		return nil, err
	}
	leases, err := coordinationv1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: namespace, Name: controllerName}, Client: leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: pod + "_" + string(uuid.NewUUID())},
	}, err
}
