package csi

import (
	"errors"
	"fmt"
	"time"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
)

// sweep removes old files, unless a container has mounted them with subPath. Each sweep lists the files that have been
// replaced, and the next one removes them, so readers have at least vs.patience.reader to finish. A new write does not postpone
// the sweep, or old files would pile up while an address keeps changing.
//
// Nothing tells us when a container unmounts its files. They are found by the sweep that follows the next look for foreign
// data, or kubelet's next publish call.
func (vs *volumes) sweep(target string, t *tracked) error {
	if left := vs.patience.reader - time.Since(t.swept); left > 0 {
		vs.queue.AddAfter(target, left)
		return nil
	}
	mounts, err := subPathsOf(target)
	if err != nil {
		return fmt.Errorf("find the volume's subPath mounts: %w", err)
	}
	// kubelet may have followed a link just before it changed, and be about to mount files that we would now remove.
	if mounts.unfinished && len(t.leftovers) > 0 && time.Since(t.swept) < vs.patience.subPath {
		vs.queue.AddAfter(target, vs.patience.reader)
		return nil
	}

	due, dueErr := mounts.unused(target, t.leftovers)
	replaced, sweepErr := volumefiles.Sweep(target, due)
	leftovers, leftErr := mounts.unused(target, replaced)
	t.leftovers, t.swept = leftovers, time.Now()
	if len(t.leftovers) > 0 {
		vs.queue.AddAfter(target, vs.patience.reader)
	}
	if err := errors.Join(dueErr, sweepErr, leftErr); err != nil {
		return fmt.Errorf("remove old files: %w", err)
	}
	return nil
}
