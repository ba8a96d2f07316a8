package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Read holds an object, or the error if reading it has failed. If it holds neither, the object does not exist.
type Read[T any] struct {
	Object *T
	Err    error
}

// Missing reports whether the object is known not to exist.
func (r Read[T]) Missing() bool { return r.Object == nil && r.Err == nil }

// OrEmpty returns the object, or an empty one. It is for what only adds detail, and may be forbidden.
func (r Read[T]) OrEmpty() *T {
	if r.Object == nil {
		return new(T)
	}
	return r.Object
}

// Pointer is a pointer to an API object of the type T.
type Pointer[T any] interface {
	*T
	client.Object
}

// Get reads an object. With an empty name it asks nothing, and the object is missing.
func Get[T any, P Pointer[T]](ctx context.Context, c client.Reader, namespace, name string) Read[T] {
	if name == "" {
		return Read[T]{}
	}
	object := new(T)
	return answer(object, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object)))
}

// GetMetadata reads the metadata of an object of any kind.
func GetMetadata(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, namespace, name string) Read[metav1.PartialObjectMetadata] {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return answer(object, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object))
}

// List reads a list of objects.
func List[T any, P interface {
	*T
	client.ObjectList
}](ctx context.Context, c client.Reader, options ...client.ListOption) Read[T] {
	object := new(T)
	return answer(object, c.List(ctx, P(object), options...))
}

func answer[T any](object *T, err error) Read[T] {
	switch {
	case err == nil:
		return Read[T]{Object: object}
	case apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		return Read[T]{}
	}
	return Read[T]{Err: err}
}

// EventsOf returns an object's Events, oldest first. Events only add detail, so it returns none if the read fails.
func EventsOf(ctx context.Context, c client.Reader, object client.Object) []corev1.Event {
	events := List[corev1.EventList](ctx, c, client.InNamespace(object.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(object.GetUID())}).OrEmpty()
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events.Items
}

// LastEvent returns the newest Event with a reason, or nil.
func LastEvent(events []corev1.Event, reason string) *corev1.Event {
	for _, event := range slices.Backward(events) {
		if event.Reason == reason {
			return &event
		}
	}
	return nil
}
