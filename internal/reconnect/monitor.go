package reconnect

import (
	"errors"
	"io"
	"net/http"
	"sync"
)

// Monitor tells whether a client that does nothing but list and watch has a watch open. An informer cannot tell: it counts
// as synced for ever after its first list, and Watches hides an outage from it.
type Monitor struct {
	mu      sync.Mutex
	open    int
	failure error // of the last request, unless a watch has been opened since
}

// RefusedError is an answer of the API server other than success.
type RefusedError struct{ Code int }

func (e *RefusedError) Error() string { return "the API server answers " + http.StatusText(e.Code) }

// Err returns nil while a watch is open, and otherwise says why none is.
func (m *Monitor) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.open > 0:
		return nil
	case m.failure != nil:
		return m.failure
	}
	return errors.New("the API server has not answered yet")
}

// Watches does what the function of that name does, and notes how each try ends.
func (m *Monitor) Watches(next http.RoundTripper) http.RoundTripper {
	return Watches(monitored{m, next})
}

type monitored struct {
	*Monitor

	next http.RoundTripper
}

func (m monitored) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := m.next.RoundTrip(request)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case err != nil:
		m.failure = err
	case response.StatusCode != http.StatusOK:
		m.failure = &RefusedError{response.StatusCode}
	case isWatch(request):
		m.open, m.failure = m.open+1, nil
		response.Body = watchBody{response.Body, sync.OnceFunc(m.noteEnd)}
	}
	return response, err
}

func (m *Monitor) noteEnd() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.open--
}

type watchBody struct {
	io.ReadCloser

	noteEnd func()
}

func (b watchBody) Close() error {
	b.noteEnd()
	return b.ReadCloser.Close()
}
