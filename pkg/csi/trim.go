package csi

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/listener-csi/listener-csi/internal/volumefiles"
)

// keepTrimming removes what pods have stored in their volumes beyond the limit, until ctx ends. It has its own timer, because
// kubelet repeats no call for a pod that is terminating. It takes none of the workers, which have addresses to write.
func (vs *volumes) keepTrimming(ctx context.Context) {
	for pause := vs.patience.foreign; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		vs.mu.Lock()
		all := maps.Clone(vs.byTarget)
		vs.mu.Unlock()
		pause = vs.patience.foreign
		for target, t := range all {
			if vs.trim(target, t) {
				pause = 0
			}
		}
	}
}

// trim gives a volume one turn, and reports whether it needs another.
func (vs *volumes) trim(target string, t *tracked) (unfinished bool) {
	t.disk.Lock()
	defer t.disk.Unlock()
	if t.isGone(target) {
		return false
	}
	trimmed, unfinished, err := t.ours.Trim(target)
	if !unfinished { // Trim leaves what looks like our replaced files, and a pod can give its own files such names.
		err = errors.Join(err, vs.sweep(target, t))
	}
	if err != nil {
		t.shown.logger(target).Error(err, "Cannot remove foreign data")
	} else if trimmed && !unfinished {
		t.shown.logger(target).Info("Removed foreign data", "limitBytes", volumefiles.ForeignLimit,
			"reason", "the pod had stored too much in its listener volume; give it an emptyDir for its own files")
	}
	if trimmed {
		vs.queue.AddAfter(target, vs.patience.reader)
	}
	return unfinished
}
