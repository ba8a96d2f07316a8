// Package manifest describes an object as we want it, and finds where the live object differs.
package manifest

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// Of is the manifest of an object whose spec has the type Spec. It holds only the fields that we own, in the form that
// server-side apply takes.
type Of[Spec any] struct {
	metav1.TypeMeta `json:",inline"`

	Metadata metav1ac.ObjectMetaApplyConfiguration `json:"metadata"`
	Spec     Spec                                  `json:"spec,omitzero"`
}

// Manifest is an Of with any type of spec. It encodes as the body of an apply.
type Manifest interface {
	// Meta returns the object's kind, and its metadata for the caller to change.
	Meta() (kind string, metadata *metav1ac.ObjectMetaApplyConfiguration)
	// Stamp adds an annotation with a hash of the manifest. Drift compares only the fields that the manifest sets, so
	// without the hash it would not notice that we have stopped setting a field.
	Stamp()
	// Drift names the fields that the manifest sets and that have another value in live: "spec.type", "annotation a".
	Drift(live metav1.Object) ([]string, error)
}

// HashField is how Drift names the annotation that Stamp adds.
const HashField = "annotation " + v1alpha1.AnnotationAppliedHash

// Meta implements Manifest.
func (m *Of[Spec]) Meta() (kind string, metadata *metav1ac.ObjectMetaApplyConfiguration) {
	return m.Kind, &m.Metadata
}

// Stamp implements Manifest.
func (m *Of[Spec]) Stamp() {
	hash := DigestOf(m)
	m.Metadata.WithAnnotations(map[string]string{v1alpha1.AnnotationAppliedHash: fmt.Sprintf("%x", hash[:8])})
}

// Digest stands for some content, so that it can be recognised without being kept.
type Digest [sha256.Size]byte

// DigestOf returns the digest of an API object, or of a part of one.
func DigestOf[T any](content T) Digest {
	body, _ := json.Marshal(content) // API types and strings always encode.
	return sha256.Sum256(body)
}
