// Package baseline holds the two CSI drivers that the benchmark compares listener-csi with.
// They run in the benchmark's process, and reach each kubelet through the directory that its node has as /var/lib.
package baseline

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Driver is a CSI driver with its provisioner.
type Driver struct {
	// Name is that of its CSIDriver and StorageClass.
	Name string

	retries bool
	qps     float32
}

var (
	// Floor does no work: what a pod takes with it is Kubernetes' own time.
	Floor = Driver{Name: "floor.bench.test", qps: -1}
	// Retry is a model of a driver that leaves waiting to kubelet's backoff. Its publish fails the first time, and
	// until the address exists. Its provisioner has external-provisioner's default rate limit. It imitates what the
	// source and the defaults of Stackable's listener-operator describe. That operator was not itself measured.
	Retry = Driver{Name: "retry.bench.test", retries: true, qps: 5}
)

// AttributeService names a Service of the pod's namespace. Retry fails until it has a load balancer's address.
const AttributeService = "service"

// Start installs the driver and serves it until ctx ends. nodes maps each node's name to its /var/lib.
func (d Driver) Start(ctx context.Context, config *rest.Config, nodes map[string]string) error {
	limited := rest.CopyConfig(config)
	limited.QPS, limited.Burst = d.qps, 10
	api, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	limitedAPI, err := kubernetes.NewForConfig(limited)
	if err != nil {
		return err
	}
	errs := []error{d.install(ctx, api), d.provision(ctx, limitedAPI)}
	for name, varLib := range nodes {
		errs = append(errs, (&plugin{driver: d, node: name, varLib: varLib, api: api}).serve(ctx))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("start %s: %w", d.Name, err)
	}
	return nil
}

func (d Driver) install(ctx context.Context, api kubernetes.Interface) error {
	_, driverErr := api.StorageV1().CSIDrivers().Create(ctx, &storagev1.CSIDriver{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name},
		Spec: storagev1.CSIDriverSpec{
			AttachRequired: new(false), PodInfoOnMount: new(true), FSGroupPolicy: new(storagev1.NoneFSGroupPolicy),
			VolumeLifecycleModes: []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecycleEphemeral, storagev1.VolumeLifecyclePersistent},
		},
	}, metav1.CreateOptions{})
	_, classErr := api.StorageV1().StorageClasses().Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Provisioner: d.Name,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer), ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete),
	}, metav1.CreateOptions{})
	return errors.Join(driverErr, classErr)
}
