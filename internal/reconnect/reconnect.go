// Package reconnect brings watches back as soon as the API server is back.
//
// After each failure, an informer doubles its pause, up to a minute, and client-go has no setting for that. So after an
// outage of a minute, files and Services would follow no change for another 60 to 85 s. Here a watch request keeps trying
// instead of failing, so the informer sees no failure, and is back within 2 s.
package reconnect

import (
	"errors"
	"net"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
)

// pause is the shortest time between two tries, and twice that is the longest. A try costs an API server that is away nothing.
const pause = time.Second

// Watches wraps the transport of an API client.
func Watches(next http.RoundTripper) http.RoundTripper { return transport{next} }

type transport struct{ next http.RoundTripper }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isWatch(request) {
		return t.next.RoundTrip(request)
	}
	var logged time.Time
	for {
		response, err := t.next.RoundTrip(request)
		if !isAway(response, err) {
			return response, err
		}
		if err == nil {
			err = errors.Join(errors.New(response.Status), response.Body.Close())
		}
		if time.Since(logged) > time.Minute {
			logged = time.Now()
			klog.ErrorS(err, "The API server is out of reach, and a watch keeps trying", "path", request.URL.Path)
		}
		select {
		case <-request.Context().Done():
			return nil, request.Context().Err()
		case <-time.After(wait.Jitter(pause, 1)):
		}
	}
}

func isWatch(request *http.Request) bool { return request.URL.Query().Get("watch") == "true" }

// isAway reports whether a request has not reached an API server, or only the load balancer in front of it. An API server that
// answers, even to say that it is overloaded, is left to the informer's own pauses.
func isAway(response *http.Response, err error) bool {
	if err == nil {
		return response.StatusCode == http.StatusBadGateway
	}
	_, ofNetwork := errors.AsType[*net.OpError](err)
	return ofNetwork || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}
