package group

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	utilcache "k8s.io/apimachinery/pkg/util/cache"

	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// The clock is simulated, so these times are exact.
func TestChangesThatComeTogetherArePublishedTogether(t *testing.T) {
	for _, row := range []struct {
		changes int
		apart   time.Duration
		want    int
	}{{1, 0, 1}, {30, 50 * time.Millisecond, 1}, {100, 50 * time.Millisecond, 3}, {3, time.Second, 3}} {
		synctest.Test(t, func(t *testing.T) {
			b, published := batches{utilcache.NewExpiring()}, 0
			g := &v1alpha1.ListenerGroup{Status: v1alpha1.ListenerGroupStatus{Members: []v1alpha1.GroupMember{{Name: "first"}}}}
			for i := range row.changes {
				members := []v1alpha1.GroupMember{{Name: fmt.Sprint(i)}}
				// Reconcile as the work queue would, until the list is published or the next change comes.
				for next := time.Now().Add(row.apart); ; {
					result := &loop.Result{}
					if b.isDue(result, g, members, nil) {
						g.Status.Members, published = members, published+1
					}
					if result.After == 0 || i < row.changes-1 && time.Until(next) < result.After {
						time.Sleep(time.Until(next))
						break
					}
					time.Sleep(result.After)
				}
			}
			assert.Equal(t, row.want, published, "%+v", row)
			assert.Equal(t, fmt.Sprint(row.changes-1), g.Status.Members[0].Name)
		})
	}
}
