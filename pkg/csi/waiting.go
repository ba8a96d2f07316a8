package csi

import "sync"

// maxWaiting is how many publish calls of one namespace may wait at a time. Each holds a connection and several goroutines,
// and nothing else limits how many volumes a namespace's pods have. A further call fails at once, and kubelet repeats it.
const maxWaiting = 200

// waitingCalls counts the open publish calls of each namespace.
type waitingCalls struct {
	mutex  sync.Mutex
	counts map[string]int
}

// add changes the count of a namespace, and returns the new one.
func (w *waitingCalls) add(namespace string, calls int) int {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.counts == nil {
		w.counts = map[string]int{}
	}
	if w.counts[namespace] += calls; w.counts[namespace] == 0 {
		delete(w.counts, namespace)
	}
	return w.counts[namespace]
}
