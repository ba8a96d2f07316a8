package reconnect

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// outage answers with its status or its error until a time, and with 200 after that.
type outage struct {
	until  time.Time
	status int
	err    error
}

func (o outage) RoundTrip(*http.Request) (*http.Response, error) {
	switch {
	case time.Now().After(o.until):
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	case o.err != nil:
		return nil, o.err
	}
	return &http.Response{StatusCode: o.status, Body: http.NoBody}, nil
}

var refused = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}

func TestOnlyAWatchOutlastsAnOutage(t *testing.T) {
	for name, test := range map[string]struct {
		outage
		query    string
		outlasts bool
	}{
		"refused":           {outage{err: refused}, "watch=true", true},
		"a load balancer":   {outage{status: http.StatusBadGateway}, "watch=true", true},
		"a list":            {outage{err: refused}, "limit=500", false},
		"overloaded":        {outage{status: http.StatusTooManyRequests}, "watch=true", false},
		"a bad certificate": {outage{err: x509.UnknownAuthorityError{}}, "watch=true", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			test.until = time.Now().Add(2 * time.Minute)
			response, err := Watches(test.outage).RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/pods?"+test.query, nil))
			if err == nil {
				require.NoError(t, response.Body.Close())
			}
			assert.Equal(t, test.outlasts, err == nil && response.StatusCode == http.StatusOK, name)
			assert.LessOrEqual(t, time.Since(test.until), 2*pause, name)
		})
	}
}

func TestWatchEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		request := httptest.NewRequestWithContext(ctx, http.MethodGet, "/api/v1/pods?watch=true", nil)
		_, err := Watches(outage{until: time.Now().Add(time.Hour), err: refused}).RoundTrip(request) //nolint:bodyclose // There is none.
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}
