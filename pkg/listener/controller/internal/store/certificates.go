package store

import (
	"context"
	"errors"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/certrequest"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// CertificateTables are those that only certificates need. Without certificates, the controller has no right to fill them.
type CertificateTables struct {
	// Namespace is that of the controller and the node plugin.
	Namespace string

	Requests    Table[*certificatesv1.CertificateSigningRequest] // only those for our signer
	Authorities Table[*corev1.Secret]                            // only those of CAs
}

// WithCertificates adds to a cache's options what OpenCertificates needs. core is a client of Kubernetes' core API.
func WithCertificates(options cache.Options, core toolscache.Getter, namespace string) cache.Options {
	options.ByObject[&certificatesv1.CertificateSigningRequest{}] = cache.ByObject{Field: fields.OneTermEqualSelector("spec.signerName", v1alpha1.SignerName)}
	// The cache's own way to watch a single namespace hides the informer, which a Table needs.
	secrets := toolscache.NewListWatchFromClient(core, "secrets", namespace, fields.OneTermEqualSelector("type", v1alpha1.CASecretType))
	options.NewInformer = func(source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		if _, isSecret := kind.(*corev1.Secret); isSecret {
			source = secrets
		}
		return newInformer(source, kind, resync, indexers)
	}
	return options
}

// OpenCertificates sets s.Certificates.
func (s *Store) OpenCertificates(ctx context.Context, namespace string) error {
	t := &CertificateTables{Namespace: namespace}
	s.Certificates = t
	return errors.Join(
		openTable(ctx, s, &t.Requests, &certificatesv1.CertificateSigningRequest{}, indexes[*certificatesv1.CertificateSigningRequest]{ByPod: RequestKeys[*certificatesv1.CertificateSigningRequest]}),
		openTable(ctx, s, &t.Authorities, &corev1.Secret{}, nil),
	)
}

// RequestKeys returns the pod that a request names. Every CertificateSigningRequest in the cache has a key, so that each is deleted
// in the end. A CertificateRequest has one only if it names a pod of its own namespace.
func RequestKeys[T client.Object](request T) []string {
	pod := certrequest.HolderOf(request).Pod
	return keyIf(request.GetNamespace() == "" || request.GetNamespace() == pod.Namespace, pod.String())
}

// PodsWithCertificates returns the pods of a namespace that have a certificate, or wait for one.
func (s *Store) PodsWithCertificates(namespace string) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, object := range s.PodListeners.By(byCertified, namespace) {
		if pod := s.PodOf(object); pod != nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// PodOf returns the pod of a PodListeners, or nil.
func (s *Store) PodOf(object *v1alpha1.PodListeners) *corev1.Pod {
	for _, owner := range object.OwnerReferences {
		if pod := s.Pods.Get(object.Namespace, owner.Name); pod != nil && pod.UID == owner.UID {
			return pod
		}
	}
	return nil
}
