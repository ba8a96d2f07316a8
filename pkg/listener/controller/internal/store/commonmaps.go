package store

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/decide/manifest"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// commonMaps holds the maps that the cache has lately seen. Even a map with one entry takes 300 bytes, and half of those
// in our objects are the same for all pods of a workload. Cached objects are read-only, so they can share them.
var commonMaps = lru.New(1024) // commonKey → a map of the key's type

type commonKey[M any] manifest.Digest

// share replaces a map by an equal one that was seen before, if there is one.
func share[M ~map[K]V, K comparable, V any](m *M) {
	if len(*m) == 0 {
		return
	}
	key := commonKey[M](manifest.DigestOf(*m))
	if common, found := commonMaps.Get(key); found {
		*m = common.(M)
	} else {
		commonMaps.Add(key, *m)
	}
}

// shareMaps shares those maps of an object that seldom name the object itself.
func shareMaps(object client.Object) {
	sharePorts := func(addresses []v1alpha1.IngressAddress) {
		for i := range addresses {
			share(&addresses[i].Ports)
		}
	}
	switch o := object.(type) {
	case *corev1.Pod: // Its options can hold the text of whole files, which is the same for each replica.
		share(&o.Annotations)
		for _, v := range o.Spec.Volumes {
			if v.CSI != nil {
				share(&v.CSI.VolumeAttributes)
			}
		}
	case *corev1.PersistentVolumeClaim:
		share(&o.Labels)
		share(&o.Annotations)
		share(&o.Spec.Resources.Requests)
	case *corev1.PersistentVolume:
		share(&o.Annotations)
		if o.Spec.CSI != nil {
			share(&o.Spec.CSI.VolumeAttributes)
		}
	case *v1alpha1.Listener:
		share(&o.Labels)
		sharePorts(o.Status.IngressAddresses)
	case *v1alpha1.PodListeners:
		share(&o.Labels)
		for name, entry := range o.Spec.Listeners {
			share(&entry.BindPorts)
			sharePorts(entry.IngressAddresses)
			o.Spec.Listeners[name] = entry
		}
	}
}
