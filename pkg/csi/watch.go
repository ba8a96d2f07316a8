package csi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/listener-csi/listener-csi/internal/reconnect"
	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// source is where the PodListeners come from.
type source struct {
	objects  toolscache.ListerWatcher
	watchErr func() error // nil while a watch is open, and otherwise why none is
}

// podListenersOf lists and watches the PodListeners of one node. That is all that the plugin asks of the API server.
func podListenersOf(config *rest.Config, node string) (source, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return source{}, err
	}
	config = rest.CopyConfig(config)
	monitor := &reconnect.Monitor{}
	config.Wrap(monitor.Watches)
	config.APIPath, config.GroupVersion = "/apis", &v1alpha1.GroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	if err != nil {
		return source{}, err
	}
	objects := toolscache.NewFilteredListWatchFromClient(client, "podlisteners", metav1.NamespaceAll, func(options *metav1.ListOptions) {
		options.LabelSelector = v1alpha1.LabelNode + "=" + v1alpha1.LabelValue(node)
	})
	return source{objects: objects, watchErr: monitor.Err}, nil
}
