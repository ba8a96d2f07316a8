package certificate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	decide "github.com/listener-csi/listener-csi/internal/decide/certificate"
	"github.com/listener-csi/listener-csi/internal/decide/explain"
	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store"
	"github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// This file keeps each namespace's CA. The first pod that needs one makes it. The loop publishes its roots, and rotates it on request.

// authority returns the CA of a namespace, or why there is none.
func (i *Issuer) authority(ctx context.Context, result *loop.Result, name string) (*decide.Authority, *explain.Problem, error) {
	if authority, problem := i.cachedAuthority(name); authority != nil || problem != nil {
		return authority, problem, nil
	}
	namespace := i.store.Namespaces.Get("", name)
	if namespace == nil {
		return nil, nil, fmt.Errorf("the cache lacks namespace %q", name)
	}
	if decide.IsOurConfigMap(i.store.ConfigMaps.Get(name, v1alpha1.CAName)) {
		return nil, decide.Lost(i.tables.Namespace, name), nil
	}
	secret, err := decide.NewSecret(i.tables.Namespace, namespace, time.Now())
	if err != nil {
		return nil, nil, fmt.Errorf("make a CA: %w", err)
	}
	// Each try has another key, and is paced as the same write all the same.
	c := write.Change{Object: secret, Verb: write.Created, Reason: fmt.Sprintf("a pod of namespace %q needs a certificate", name)}
	if err = i.write.Send(result, c, manifest.DigestOf(namespace.UID), func() error { return i.write.Client.Create(ctx, secret) }); err == nil || write.IsPassing(err) {
		return nil, decide.Coming(name), nil
	}
	problem, err := write.AsProblem(err)
	return nil, problem, err
}

// cachedAuthority returns neither a CA nor a problem if the namespace has no Secret.
func (i *Issuer) cachedAuthority(name string) (*decide.Authority, *explain.Problem) {
	secret, namespace := i.tables.Authorities.Get(i.tables.Namespace, decide.SecretName(name)), i.store.Namespaces.Get("", name)
	switch {
	case secret == nil || namespace == nil:
		return nil, nil
	case decide.IsInherited(secret, namespace):
		return nil, decide.Coming(name)
	}
	authority, problem := decide.ReadAuthority(secret)
	if problem == nil {
		problem = authority.CheckExpiry(secret, time.Now())
	}
	return authority, problem
}

// authorityLoop has the namespaces as its keys.
func (i *Issuer) authorityLoop() loop.Spec {
	key := func(namespace string) []loop.Key {
		if i.tables.Authorities.Get(i.tables.Namespace, decide.SecretName(namespace)) == nil {
			return nil
		}
		return []loop.Key{{Name: namespace}}
	}
	pods := func(key loop.Key) []client.Object { return store.Objects(i.store.PodsWithCertificates(key.Name)...) }
	return loop.Spec{Name: "authority", Reconcile: i.reconcileAuthority, Concerned: pods, Triggers: []loop.Trigger{
		loop.On(i.tables.Authorities, func(o *corev1.Secret) []loop.Key { return key(decide.NamespaceOf(o)) }),
		loop.On(i.store.Namespaces, func(o *corev1.Namespace) []loop.Key { return key(o.Name) }),
		loop.On(i.store.ConfigMaps, func(o *corev1.ConfigMap) []loop.Key { return key(o.Namespace) }),
		loop.On(i.store.PodListeners, func(o *v1alpha1.PodListeners) []loop.Key { // Each new pod is told if the ConfigMap is not ours.
			if len(o.Spec.Certificates) == 0 || decide.IsOurConfigMap(i.store.ConfigMaps.Get(o.Namespace, v1alpha1.CAName)) {
				return nil
			}
			return key(o.Namespace)
		}),
	}}
}

func (i *Issuer) reconcileAuthority(ctx context.Context, result *loop.Result, key loop.Key) error {
	namespace := i.store.Namespaces.Get("", key.Name)
	secret, err := i.tables.Authorities.Fetch(ctx, i.tables.Namespace, decide.SecretName(key.Name))
	if secret == nil || namespace == nil || namespace.DeletionTimestamp != nil || decide.IsInherited(secret, namespace) {
		return err
	}
	if _, problem := decide.ReadAuthority(secret); problem != nil {
		i.events.Warn(result, secret, problem)
		return nil
	}
	step := secret.Annotations[v1alpha1.AnnotationRotation]
	if err := i.write.Patch(ctx, result, secret, "its CA belongs to the namespace, and the step of a rotation is: "+cmp.Or(step, "none"), func() {
		secret.OwnerReferences = decide.OwnedBy(namespace) // A restore leaves them out.
		if problem := decide.Rotate(secret, time.Now()); problem != nil {
			i.events.Warn(result, secret, problem)
		}
	}); err != nil {
		return err
	}
	authority, problem := decide.ReadAuthority(secret)
	if problem != nil {
		return nil // The next reconcile reports it.
	}
	return i.publishRoots(ctx, result, key.Name, authority.Roots)
}

func (i *Issuer) publishRoots(ctx context.Context, result *loop.Result, namespace, roots string) error {
	const reason = "it holds the roots of the namespace's CA"
	live, err := i.store.ConfigMaps.Fetch(ctx, namespace, v1alpha1.CAName)
	switch {
	case err != nil:
		return err
	case decide.IsOurConfigMap(live):
		return i.write.Patch(ctx, result, live, reason, func() { decide.SetRoots(live, roots) })
	case live == nil: // Others' ConfigMaps are not cached. The pacer plans the next try.
		if err := i.write.Create(ctx, result, decide.NewConfigMap(namespace, roots), reason); !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	for _, pod := range i.store.PodsWithCertificates(namespace) {
		i.events.Warn(result, pod, decide.ConfigMapTaken())
	}
	return nil
}
