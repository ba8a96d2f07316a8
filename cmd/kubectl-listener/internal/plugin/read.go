package plugin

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

// readResult holds an object, or the error if reading it has failed. If it holds neither, the object does not exist.
type readResult[T any] struct {
	object *T
	err    error
}

// missing reports whether the object is known not to exist.
func (r readResult[T]) missing() bool { return r.object == nil && r.err == nil }

// orEmpty returns the object, or an empty one. It is for what only adds detail, and may be forbidden.
func (r readResult[T]) orEmpty() *T {
	if r.object == nil {
		return new(T)
	}
	return r.object
}

// get reads an object. With an empty name it asks nothing, and the object is missing.
func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, c client.Reader, namespace, name string) readResult[T] {
	if name == "" {
		return readResult[T]{}
	}
	object := new(T)
	return answer(object, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object)))
}

// getMetadata reads the metadata of an object of any kind.
func getMetadata(ctx context.Context, c client.Reader, kind schema.GroupVersionKind, namespace, name string) readResult[metav1.PartialObjectMetadata] {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return answer(object, c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object))
}

// list reads a list of objects.
func list[T any, P interface {
	*T
	client.ObjectList
}](ctx context.Context, c client.Reader, options ...client.ListOption) readResult[T] {
	object := new(T)
	return answer(object, c.List(ctx, P(object), options...))
}

func answer[T any](object *T, err error) readResult[T] {
	switch {
	case err == nil:
		return readResult[T]{object: object}
	case apierrors.IsNotFound(err) && !meta.IsNoMatchError(err):
		return readResult[T]{}
	}
	return readResult[T]{err: err}
}

// eventsOf returns an object's Events, oldest first. Events only add detail, so it returns none if the read fails.
func eventsOf(ctx context.Context, c client.Reader, object client.Object) []corev1.Event {
	events := list[corev1.EventList](ctx, c, client.InNamespace(object.GetNamespace()), client.MatchingFields{"involvedObject.uid": string(object.GetUID())}).orEmpty()
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return events.Items
}

// lastEvent returns the newest Event with a reason, or nil.
func lastEvent(events []corev1.Event, reason string) *corev1.Event {
	for _, event := range slices.Backward(events) {
		if event.Reason == reason {
			return &event
		}
	}
	return nil
}
