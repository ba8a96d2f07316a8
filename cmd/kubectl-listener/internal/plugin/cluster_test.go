package plugin

import (
	"context"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// listsOnly is a client that answers a list call with the list of that type, or an empty one. Any other call panics.
type listsOnly struct {
	client.Client

	lists []client.ObjectList
	err   error
	calls int
}

func (c *listsOnly) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	c.calls++
	for _, known := range c.lists {
		if reflect.TypeOf(known) == reflect.TypeOf(into) {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(known.DeepCopyObject()).Elem())
			return nil
		}
	}
	return c.err
}
