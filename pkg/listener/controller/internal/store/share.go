package store

import (
	"hash/maphash"
	"reflect"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Most of what our objects hold is the same for all pods of a workload: namespaces, labels, ports, containers, messages, and
// the text of whole files. Cached objects are read-only, so they can have one copy of each between them.

// parts holds the parts of the objects that the cache has seen lately, by their hashes.
type parts struct {
	mutex  sync.Mutex
	seed   maphash.Seed
	texts  map[uint64]string
	others map[uint64]reflect.Value // pointers, slices and maps
	bytes  int                      // roughly what those keep alive, once their objects have changed or gone
}

const (
	mostBytes = 8 << 20
	partBytes = 1 << 10 // is counted for each part, beside its text
)

var lately = parts{seed: maphash.MakeSeed(), texts: map[uint64]string{}, others: map[uint64]reflect.Value{}}

// shareParts replaces each part of a new object by an equal one that was seen lately, if there is one.
func shareParts(object client.Object) {
	lately.mutex.Lock()
	defer lately.mutex.Unlock()
	if lately.bytes > mostBytes {
		lately.bytes = 0
		clear(lately.texts)
		clear(lately.others)
	}
	lately.share(reflect.ValueOf(object).Elem())
}

// share works from the leaves up, and returns the hash of v.
func (p *parts) share(v reflect.Value) (hash uint64) {
	mix := func(a, b uint64) uint64 { return maphash.Comparable(p.seed, [2]uint64{a, b}) }
	switch kind := v.Kind(); {
	case !v.CanSet() || v.IsZero():
		return 0
	case v.CanInt():
		return maphash.Comparable(p.seed, v.Int())
	case kind == reflect.String:
		if hash = maphash.String(p.seed, v.String()); p.texts[hash] != v.String() {
			p.texts[hash] = v.String()
			p.bytes += partBytes + v.Len()
		}
		v.SetString(p.texts[hash])
		return hash
	case kind == reflect.Struct:
		for i := range v.NumField() {
			hash = mix(hash, p.share(v.Field(i)))
		}
		return hash
	case kind == reflect.Pointer:
		hash = mix(1, p.share(v.Elem()))
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		p.bytes += v.Len()
		return maphash.Bytes(p.seed, v.Bytes())
	case kind == reflect.Slice:
		v.SetCap(v.Len()) // so that nobody appends in place
		for i := range v.Len() {
			hash = mix(hash, p.share(v.Index(i)))
		}
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		for entry := v.MapRange(); entry.Next(); {
			key.SetIterKey(entry)
			value.SetIterValue(entry)
			hash += mix(p.share(key), p.share(value)) // A sum does not depend on the order.
			v.SetMapIndex(key, value)
		}
	default:
		return 1
	}
	if seen, found := p.others[hash]; found && reflect.DeepEqual(seen.Interface(), v.Interface()) {
		v.Set(seen)
	} else {
		p.others[hash] = reflect.ValueOf(v.Interface())
		p.bytes += partBytes
	}
	return hash
}
