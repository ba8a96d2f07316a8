package baseline

import (
	"context"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// provision makes a volume for each claim that the scheduler has placed, and deletes it once it is released.
// Each takes one request.
func (d Driver) provision(ctx context.Context, api kubernetes.Interface) error {
	var done sync.Map
	once := func(uid types.UID, request func() error) {
		if _, again := done.LoadOrStore(uid, true); !again {
			go func() {
				if err := request(); err != nil {
					klog.ErrorS(err, "Could not write a PersistentVolume", "driver", d.Name)
				}
			}()
		}
	}
	volumes := api.CoreV1().PersistentVolumes()
	factory := informers.NewSharedInformerFactory(api, 0)
	err := errors.Join(
		onChange(factory.Core().V1().PersistentVolumeClaims().Informer(), func(claim *corev1.PersistentVolumeClaim) {
			if ptr.Deref(claim.Spec.StorageClassName, "") == d.Name && claim.Annotations["volume.kubernetes.io/selected-node"] != "" {
				once(claim.UID, func() error {
					_, err := volumes.Create(ctx, d.volumeFor(claim), metav1.CreateOptions{})
					return err
				})
			}
		}),
		onChange(factory.Core().V1().PersistentVolumes().Informer(), func(pv *corev1.PersistentVolume) {
			if pv.Spec.StorageClassName == d.Name && pv.Status.Phase == corev1.VolumeReleased {
				once(pv.UID, func() error { return volumes.Delete(ctx, pv.Name, metav1.DeleteOptions{}) })
			}
		}),
	)
	factory.Start(ctx.Done())
	return err
}

func onChange[T metav1.Object](informer cache.SharedIndexInformer, handle func(T)) error {
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object.(T)) },
		UpdateFunc: func(_, object any) { handle(object.(T)) },
	})
	return err
}

func (d Driver) volumeFor(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": d.Name}},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: claim.Spec.AccessModes, Capacity: claim.Spec.Resources.Requests,
			StorageClassName: d.Name, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			ClaimRef:               &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: d.Name, VolumeHandle: name}},
		},
	}
}
