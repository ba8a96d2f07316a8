// Package controller runs the reconcilers. Each reads from the cache, asks the packages under internal/decide what should
// exist, and writes the difference. Each has a package under internal:
//
//	claim        PersistentVolumeClaim → PersistentVolume, and its pin
//	pod          Pod → Listener by class, mount label, PodListeners
//	listener     Listener → Service, route or ports of a shared load balancer, status
//	sharedlb     shared load balancer → its numbers, its Service, EndpointSlices
//	certificate  a node plugin's request → certificate; a namespace's CA → its rotation, ConfigMap
//	group        ListenerGroup → status, ConfigMap
//	class        preset and Helm value listenerClasses → ListenerClass
//	lifetime     Listener or PodListeners that has outlived its volume → deleted
//
// They share the packages store, loop, write and lookup, each of which imports only those before it.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/listener-csi/listener-csi/internal/decide/exposure"
	"github.com/listener-csi/listener-csi/internal/leadership"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/certificate"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/claim"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/class"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/group"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lifetime"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/listener"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/pod"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/sharedlb"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Options configure the controller.
type Options struct {
	exposure.Settings

	Preset         string
	Certificates   bool
	LeaderElection bool
	MetricsAddress string
	HealthAddress  string
	// SyncPeriod is how often every object is looked at again, though no event asks for it. Zero means ten hours.
	SyncPeriod time.Duration
	// DeclaredClasses are the ListenerClasses that the controller creates and keeps up to date, as a JSON object of specs
	// by name. It may be empty.
	DeclaredClasses string
	// LeaseDuration is how long the other replicas wait for a leader that has fallen silent. Zero means seven seconds.
	LeaseDuration time.Duration
	// SharedBalancerGrace is how long a shared load balancer outlives its last Listener.
	SharedBalancerGrace time.Duration
	// ProfileAddress is where to serve Go's profiles. If it is empty, they are not served.
	ProfileAddress string
}

// Run runs the controller until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	presets, err := exposure.Preset(options.Preset)
	if err != nil {
		return err
	}
	declared, err := exposure.ParseDeclaredClasses(options.DeclaredClasses)
	if err != nil {
		return fmt.Errorf("read --listener-classes, which the Helm value listenerClasses sets: %w", err)
	}
	presets = slices.DeleteFunc(presets, func(class v1alpha1.ListenerClass) bool { return declared[class.Name] != nil })

	mgr, s, err := newManager(ctx, config, options)
	if err != nil {
		return err
	}
	runner, answers := loop.NewRunner(mgr), lookup.New(s, options.Settings, presets)
	if err := answers.StartDNS(ctx, runner.Leader); err != nil {
		return fmt.Errorf("set up DNS look-ups: %w", err)
	}
	recorder, err := write.NewRecorder(ctx, mgr)
	if err != nil {
		return fmt.Errorf("set up Events: %w", err)
	}
	w, events := write.New(mgr.GetClient()), write.NewEvents(recorder, runner.Leader)
	runner.Succeeded, runner.Failed = answers.ForgetOtherNames, events.ReportFailure
	runner.AtTermStart(s.Optional.Discover)
	s.Optional.Lost = runner.Sweep
	pools := sharedlb.NewPools(s, w)
	issuer := certificate.NewIssuer(runner, s, w, events)

	if err := errors.Join(
		claim.Add(runner, s, w, events, answers),
		pod.Add(runner, s, w, events, answers, issuer),
		certificate.Add(runner, issuer),
		listener.Add(runner, s, w, events, answers, pools),
		sharedlb.Add(runner, pools, options.SharedBalancerGrace),
		group.Add(runner, s, w, events, answers),
		class.Add(runner, s, w, answers, declared),
		lifetime.Add(runner, s, w, events, answers),
		metrics.Registry.Register(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { countObjects(s, answers, out) })),
		metrics.Registry.Register(prometheus.CollectorFunc(issuer.Collect)),
		standForElection(runner, options),
	); err != nil {
		return fmt.Errorf("set up the reconcilers: %w", err)
	}
	return mgr.Start(ctx)
}

func standForElection(runner *loop.Runner, options Options) error {
	if !options.LeaderElection {
		return runner.LeadAlone()
	}
	return runner.JoinElection(write.ControllerName, cmp.Or(options.LeaseDuration, leadership.DefaultLease))
}
