package endpoints

import (
	"context"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/output"
)

// probesAtOnce stays well under the 256 open files that macOS allows by default.
const probesAtOnce = 64

// probe is the outcome of one attempt to connect.
type probe struct {
	Result probeResult `json:"result"`
	Error  string      `json:"error,omitempty"`
}

type probeResult string

const (
	probeOpen    probeResult = "Open"
	probeFailed  probeResult = "Failed"
	probeSkipped probeResult = "Skipped" // not TCP, or its pod has gone
)

func (p *probe) String() string {
	switch {
	case p == nil:
		return ""
	case p.Error != "":
		return string(p.Result) + ": " + p.Error
	}
	return string(p.Result)
}

// probe tries every endpoint, notes the outcome in it, and reports whether none failed.
func (report endpointsReport) probe(ctx context.Context, timeout time.Duration) bool {
	var dials errgroup.Group
	dials.SetLimit(probesAtOnce)
	for _, summary := range report.listeners() {
		for _, e := range summary.Endpoints {
			if summary.deserted || !e.isTCP() {
				e.Probe = &probe{Result: probeSkipped}
				continue
			}
			dials.Go(func() error { return e.dial(ctx, timeout) })
		}
	}
	return dials.Wait() == nil
}

func (e *endpoint) dial(ctx context.Context, timeout time.Duration) error {
	connection, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, "tcp", e.HostPort)
	if err != nil {
		e.Probe = &probe{Result: probeFailed, Error: output.DialFailure(err)}
		return err
	}
	_ = connection.Close() // It was open, which is all that we ask.
	e.Probe = &probe{Result: probeOpen}
	return nil
}
