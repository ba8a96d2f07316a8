package store

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Table is a typed view of one informer. Except for Fetch, it hands out the cached objects themselves, so they are read-only.
//
// Unlike the client's field indexes, it copies nothing and stores each key once, which halves the indexes' memory.
type Table[T client.Object] struct {
	Informer toolscache.SharedIndexInformer
	// Matters reports whether an update needs a reconcile.
	Matters func(before, after client.Object) bool

	kind   T
	keys   indexes[T]
	client client.Reader
}

type indexes[T client.Object] map[Index]func(T) []string

// openTable makes t a view of the informer for a kind. It does not wait for that to fill.
func openTable[T client.Object](ctx context.Context, s *Store, t *Table[T], kind T, keys indexes[T]) error {
	informer, err := s.informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return fmt.Errorf("watch %T: %w", kind, err)
	}
	*t = Table[T]{Informer: informer.(toolscache.SharedIndexInformer), Matters: s.matters, kind: kind, keys: keys, client: s.client}
	indexers := toolscache.Indexers{}
	for index, keysOf := range keys {
		// An index spends 400 bytes on a key. So it leaves out one that is the object's own namespace/name, as that of most
		// claims and Listeners is, and By finds such an object by its name.
		indexers[string(index)] = func(object any) ([]string, error) {
			own := toolscache.MetaObjectToName(object.(T)).String()
			return slices.DeleteFunc(keysOf(object.(T)), func(key string) bool { return key == own }), nil
		}
	}
	return informer.AddIndexers(indexers)
}

// Get returns an object, or nil.
func (t Table[T]) Get(namespace, name string) T {
	item, _, err := t.Informer.GetIndexer().GetByKey(toolscache.NewObjectName(namespace, name).String())
	utilruntime.Must(err) // The store is a map.
	object, _ := item.(T)
	return object
}

// Find is Get with a list as its result.
func (t Table[T]) Find(key types.NamespacedName) []client.Object {
	return Objects(t.Get(key.Namespace, key.Name))
}

// Fetch returns a copy of an object, or nil. It waits until the cache shows our own writes to that object.
func (t Table[T]) Fetch(ctx context.Context, namespace, name string) (T, error) {
	object := t.kind.DeepCopyObject().(T)
	if err := t.client.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, object); err != nil {
		var none T
		return none, client.IgnoreNotFound(err)
	}
	return object, nil
}

// By returns the objects that have a key in an index.
func (t Table[T]) By(index Index, key string) []T {
	items, err := t.Informer.GetIndexer().ByIndex(string(index), key)
	utilruntime.Must(err) // Only an unknown index fails.
	if own, exists, _ := t.Informer.GetIndexer().GetByKey(key); exists && slices.Contains(t.keys[index](own.(T)), key) {
		items = append(items, own)
	}
	return castAll[T](items)
}

// In returns the objects of a namespace.
func (t Table[T]) In(namespace string) []T {
	items, err := t.Informer.GetIndexer().ByIndex(toolscache.NamespaceIndex, namespace)
	utilruntime.Must(err) // Every table has that index.
	return castAll[T](items)
}

// All returns every object.
func (t Table[T]) All() []T {
	return castAll[T](t.Informer.GetIndexer().List())
}

// OnDelete calls gone with the last known state of each object that is deleted from now on.
func (t Table[T]) OnDelete(gone func(T)) error {
	_, err := t.Informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		DeleteFunc: func(item any) { gone(LastState[T](item)) },
		UpdateFunc: func(before, after any) {
			if Replaced(before.(T), after.(T)) {
				gone(before.(T))
			}
		},
	})
	return err
}

// LastState returns the object in an informer's event, also if the informer has missed the deletion itself.
func LastState[T client.Object](item any) T {
	if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
		item = tombstone.Obj
	}
	return item.(T)
}

func castAll[T client.Object](items []any) []T {
	all := make([]T, len(items))
	for i, item := range items {
		all[i] = item.(T)
	}
	return all
}

// Objects converts its arguments to client.Objects. It leaves out nil, so the result of Get can be passed directly.
func Objects[T client.Object](found ...T) []client.Object {
	var all []client.Object
	for _, object := range found {
		if !reflect.ValueOf(object).IsNil() {
			all = append(all, object)
		}
	}
	return all
}

// CompareNames orders objects by name.
func CompareNames[T client.Object](a, b T) int {
	return cmp.Compare(a.GetName(), b.GetName())
}
