package listener

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/keymutex"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

const (
	// conflictCheck is how often a Listener looks whether the endpoint that it waits for is still taken.
	conflictCheck = 5 * time.Second
	// conflictGrace is how long it goes on waiting after it has last found it taken. The holder's pod may only be restarting.
	conflictGrace = 20 * time.Second
)

// conflicts decides between the Listeners that would publish the same endpoint.
type conflicts struct {
	hosts keymutex.KeyMutex   // locked from finding that a host's endpoints are free until the cache shows them taken
	lost  *utilcache.Expiring // lostStake → struct{}
}

type lostStake struct {
	listener types.UID
	key      string
}

// settleConflicts takes the addresses out of an outcome if somebody else has one of its endpoints. The caller must call done
// once it has written the status.
func (r *reconciler) settleConflicts(ctx context.Context, result *loop.Result, l *v1alpha1.Listener, o *outcome) (done func()) {
	done = func() {}
	if o.exposure == nil || !o.exposure.MakesUpEndpoints() {
		return done
	}
	stakes := exposure.StakesOf(l, o.status)
	if len(stakes) > 0 && !slices.Equal(stakes, exposure.StakesOf(l, l.Status)) {
		host := o.status.IngressAddresses[0].Address
		r.conflicts.hosts.LockKey(host)
		done = func() {
			_, _ = r.store.Listeners.Fetch(ctx, l.Namespace, l.Name) // It waits for the cache. If it fails, the older Listener still wins.
			_ = r.conflicts.hosts.UnlockKey(host)                    // A hashed KeyMutex returns no error.
		}
	}
	for _, stake := range stakes {
		if r.isTaken(l, o.exposure, stake) {
			problem, mustClose := o.exposure.Conflict(stake)
			if o.problem = problem; mustClose {
				o.closeFor = problem
			}
			exposure.Withdraw(&o.status)
			result.ComeBackIn(conflictCheck)
			break
		}
	}
	return done
}

func (r *reconciler) isTaken(l *v1alpha1.Listener, e *exposure.Exposure, stake exposure.Stake) bool {
	publishers := r.store.Listeners.By(store.ByEndpoint, stake.Key)
	if len(publishers) == 0 {
		publishers = e.AboutToPublish(stake, r.store.Listeners.By(store.ByClass, exposure.ClassName(l)))
	}
	if stake.IsTaken(publishers) {
		r.conflicts.lost.Set(lostStake{l.UID, stake.Key}, struct{}{}, conflictGrace)
		return true
	}
	_, lately := r.conflicts.lost.Get(lostStake{l.UID, stake.Key})
	return lately && len(publishers) == 0
}
