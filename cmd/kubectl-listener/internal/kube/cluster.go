// Package kube connects the commands to the cluster, and reads objects that the user may have no right to see.
package kube

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// ErrNotInstalled is for a cluster that does not serve our CRDs.
var ErrNotInstalled = errors.New("the cluster has no Listener API; install listener-csi, or check --context")

// Cluster is the API server that kubectl's flags lead to.
type Cluster struct {
	client.Client

	Config    *rest.Config
	Namespace string
	ahead     atomic.Int64 // by how many nanoseconds the API server's clock is ahead of ours
}

// Connect makes a client. The API server's warnings go to warnings.
func Connect(flags *genericclioptions.ConfigFlags, warnings io.Writer) (*Cluster, error) {
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	c := &Cluster{Config: config}
	if c.Namespace, _, err = flags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	config.QPS = -1
	config.WarningHandler = rest.NewWarningWriter(warnings, rest.WarningWriterOptions{Deduplicate: true})
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, &c.ahead} })

	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, v1alpha1.AddToScheme)
	for _, api := range exposure.APIs() {
		builder.Register(api.AddToScheme)
	}
	if err := builder.AddToScheme(scheme); err != nil {
		return nil, err
	}
	if c.Client, err = client.New(config, client.Options{Scheme: scheme}); err != nil {
		return nil, fmt.Errorf("make an API client: %w", err)
	}
	return c, nil
}

// Now returns the API server's time, since a laptop's clock may be off by more than a Lease lasts.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// clockReader sets a Cluster's clock from the Date header of each response.
type clockReader struct {
	next  http.RoundTripper
	ahead *atomic.Int64
}

func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err == nil {
		if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
			r.ahead.Store(int64(time.Until(date)))
		}
	}
	return response, err
}

// Pause waits between two looks at the cluster, or until ctx ends.
func Pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}
