package check

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"

	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis"
	"github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kube"
	"github.com/listener-csi/listener-csi/internal/decide/certificate"
	"github.com/listener-csi/listener-csi/internal/responder"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file checks certificates. It does so after the classes, with one that has passed, so that a failure here is
// known to be about certificates.

const giveNamespaceWithCA = "give -n a namespace in which a pod has had a certificate already"

func (k *checker) checkCertificates(ctx context.Context, installed *installation, trials []*trial) {
	if r := installed.whyNoCertificates(); r != nil {
		k.results.add(r)
		return
	}
	for _, t := range trials {
		if issuerOf(t.class) != nil {
			_, err := k.RESTMapper().KindFor(certificate.RequestAPI.Resource)
			k.results.add(judgeIssuer(t.class, err))
		}
	}
	// A namespace gets its CA with its first certificate, and keeps it. To delete that afterwards could take it from a
	// pod that has started meanwhile. So without one, the pod gets a temporary namespace, and needs a class that is for all.
	hasCA := kube.Get[corev1.ConfigMap](ctx, k, k.Namespace, v1alpha1.CAName).Object != nil
	class := classForCertificate(slices.DeleteFunc(trials, func(t *trial) bool { return !hasCA && t.class.Spec.AllowedNamespaces != nil }))
	if class == nil {
		k.results.add(failed(kindCertificates, "", reasonNotTried, "no class has passed that is for all namespaces, and needs neither a load balancer, a router nor an issuer",
			"add such a class, for example cluster-internal, to --class").as(stateSkipped))
		return
	}
	if hasCA {
		newTrial(k, class, installed).withCertificate().run(ctx)
	} else {
		k.inTemporaryNamespace(ctx, func() { newTrial(k, class, installed).withCertificate().run(ctx) })
	}
}

// whyNoCertificates returns the result of an installation that cannot be expected to issue certificates, or nil.
func (in *installation) whyNoCertificates() *result {
	enabled, _ := strconv.ParseBool(in.controllerFlag("certificates"))
	security := ptr.Deref(in.DaemonSet.Object.Spec.Template.Spec.Containers[0].SecurityContext, corev1.SecurityContext{})
	switch {
	case in.Deployment.Err != nil:
		return unreadable(kindCertificates, in.Deployment.Err)
	case !enabled:
		return passed(kindCertificates, "", "turned off; the Helm value certificates.enabled turns them on")
	case !ptr.Deref(security.Privileged, false):
		return failed(kindCertificates, "", reasonNotInstalled, "the controller issues certificates, and the node plugin is not privileged, so it cannot mount the memory that holds a key",
			installAgain+", and set the Helm value certificates.enabled to false if it may not be privileged")
	}
	return nil
}

func issuerOf(class *v1alpha1.ListenerClass) *v1alpha1.IssuerRef {
	return ptr.Deref(class.Spec.Certificate, v1alpha1.ClassCertificate{}).IssuerRef
}

// judgeIssuer takes the outcome of looking for cert-manager's API. The check never asks an issuer: a public one limits how
// many certificates a domain gets in a week, and publishes their names.
func judgeIssuer(class *v1alpha1.ListenerClass, lookup error) *result {
	switch issuer := issuerOf(class).Name; {
	case meta.IsNoMatchError(lookup):
		return failed(kindCertificates, class.Name, v1alpha1.ReasonAPINotInstalled, fmt.Sprintf("the class names the issuer %q, and the cluster has no cert-manager", issuer),
			certificate.RequestAPI.FixIfMissing)
	case lookup != nil:
		return resultOf(kindCertificates, class.Name, diagnosis.Unreadable(lookup))
	default:
		return failed(kindCertificates, class.Name, reasonNotTried, fmt.Sprintf("the issuer %q was not asked, because it may limit or bill its certificates", issuer),
			"to try it, start a pod with the option tls, and run `kubectl listener why` for that").as(stateSkipped)
	}
}

// classForCertificate returns a class whose second pod costs nothing, and ends TLS by itself, or nil. It prefers one that is
// reached from here, and not by a name that might resolve for only some namespaces.
func classForCertificate(trials []*trial) *v1alpha1.ListenerClass {
	var fallback *v1alpha1.ListenerClass
	for _, t := range trials {
		switch {
		case !t.hasPassed || t.way.Trial.Billed || t.way.RouteAPI != nil || issuerOf(t.class) != nil:
		case !t.way.Trial.InsideOnly && t.class.Spec.AdvertisedHost == "":
			return t.class
		default:
			fallback = cmp.Or(fallback, t.class)
		}
	}
	return fallback
}

// inTemporaryNamespace makes a namespace, moves the checker there while it calls try, and removes it with its CA.
func (k *checker) inTemporaryNamespace(ctx context.Context, try func()) {
	given := k.Namespace
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: checkName + "-" + utilrand.String(5), Labels: map[string]string{kube.LabelApp: checkName}}}
	if err := k.createForSure(ctx, namespace); err != nil {
		k.results.add(failed(kindCertificates, "", reasonNotTried, fmt.Sprintf("a certificate would leave a CA in namespace %q, and a temporary namespace cannot be made: %v", given, err),
			giveNamespaceWithCA+", or ask a cluster administrator to run the check").as(stateSkipped))
		return
	}
	fmt.Fprintf(k.notices, "\nStarting a pod with a certificate, in the temporary namespace %q.\n\n", namespace.Name)
	k.Namespace = namespace.Name
	defer func() { k.Namespace = given }()
	defer k.removeNamespace(ctx, namespace)

	// A pod is refused until Kubernetes has made the namespace's account.
	limited, cancel := context.WithTimeout(ctx, k.timeout)
	defer cancel()
	for kube.Get[corev1.ServiceAccount](limited, k, namespace.Name, "default").Missing() {
		if kube.Pause(limited, 100*time.Millisecond) != nil {
			break
		}
	}
	try()
}

func (k *checker) removeNamespace(ctx context.Context, namespace *corev1.Namespace) {
	k.remove(ctx, namespace, "certificates", "ask a cluster administrator to delete namespace "+namespace.Name, func(ctx context.Context) []string {
		if found := kube.Get[corev1.Namespace](ctx, k, "", namespace.Name); found.Missing() || apierrors.IsForbidden(found.Err) {
			return nil
		}
		return []string{"namespace/" + namespace.Name}
	})
}

// withCertificate makes the trial one of certificates. Its pod then starts only with one that names its address.
func (t *trial) withCertificate() *trial {
	t.tls = true
	pod := &t.job.Spec.Template.Spec
	pod.Volumes[0].CSI.VolumeAttributes[v1alpha1.OptionTLS] = "true"
	pod.InitContainers[0].Args = append(pod.InitContainers[0].Args, "--tls")
	pod.Containers[0].Args = append(pod.Containers[0].Args, "--tls")
	return t
}

// asCertificateResult takes the result of such a trial. Its class has passed, so if this pod is refused, the cause
// is a rule for temporary namespaces.
func asCertificateResult(r *result) *result {
	r.Kind, r.Name = kindCertificates, ""
	if r.Reason == reasonPodRefused {
		r.State, r.Fix = stateSkipped, giveNamespaceWithCA
	}
	return r
}

// verify judges a pod that has verified its own certificate. If the pod can be reached, it connects as a client that trusts
// only the roots which the namespace publishes.
func (t *trial) verify(ctx context.Context, endpoint string) *result {
	if t.way.Trial.InsideOnly {
		return passed(kindCertificates, "", "a pod of %s has one for %s", t.class.Name, t.report.Address)
	}
	published := kube.Get[corev1.ConfigMap](ctx, t, t.Namespace, v1alpha1.CAName)
	if published.Err != nil {
		return unreadable(kindCertificates, published.Err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(published.OrEmpty().Data[v1alpha1.RootsKey]))
	ask := func(ctx context.Context) error { return responder.AskVerified(ctx, endpoint, roots, string(t.pod.UID)) }
	return cmp.Or(t.reach(ctx, endpoint, ask), passed(kindCertificates, "", "verified a pod of %s at %s", t.class.Name, endpoint))
}
