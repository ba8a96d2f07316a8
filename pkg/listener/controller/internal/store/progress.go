package store

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// progressInterval is how often the client is told how far the cache has come. Only a write that no event shows waits for that.
const progressInterval = time.Second

// NewClient makes a client that holds back a read of an object until the cache has caught up with our last write to it.
// Without that, an event that overtakes our own write would have us write again.
//
// controller-runtime learns how far the cache has come only from the resource versions in events. But if an object is
// written and then deleted while the watch is down, no event has that write's version, and reads would wait until another
// object of that kind changes. So the client also hears the version of the cache as a whole, which a new list advances.
func NewClient(config *rest.Config, options client.Options) (client.Client, error) {
	options.Cache.EnableReadYourWritesConsistency = new(true)
	options.Cache.Reader = progressCache{options.Cache.Reader.(cache.Cache)}
	return client.New(config, options)
}

// progressCache is the cache as the client sees it. Its informers report their progress.
type progressCache struct{ cache.Cache }

func (c progressCache) GetInformer(ctx context.Context, kind client.Object, options ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, kind, options...)
	if err != nil {
		return nil, err
	}
	return progressInformer{informer.(toolscache.SharedIndexInformer)}, nil
}

type progressInformer struct{ toolscache.SharedIndexInformer }

// AddEventHandler also has the handler hear the cache's resource version, as that of an object without a name.
func (i progressInformer) AddEventHandler(handler toolscache.ResourceEventHandler) (toolscache.ResourceEventHandlerRegistration, error) {
	go func() {
		for ; !i.IsStopped(); time.Sleep(progressInterval) {
			if version := i.GetStore().LastStoreSyncResourceVersion(); version != "" {
				handler.OnAdd(&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}, false)
			}
		}
	}()
	return i.SharedIndexInformer.AddEventHandler(handler)
}
