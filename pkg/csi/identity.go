package csi

import (
	"context"
	"fmt"

	spec "github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/protobuf/types/known/wrapperspb"
	"k8s.io/klog/v2"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/listener-csi/listener-csi/pkg/listener/v1alpha1"
)

// identity is CSI's Identity service. There is no Controller service: our controller makes the volumes itself.
type identity struct {
	spec.UnimplementedIdentityServer

	version     string
	whyNotReady func() error
}

func (i identity) GetPluginInfo(context.Context, *spec.GetPluginInfoRequest) (*spec.GetPluginInfoResponse, error) {
	return &spec.GetPluginInfoResponse{Name: v1alpha1.DriverName, VendorVersion: i.version}, nil
}

func (identity) GetPluginCapabilities(context.Context, *spec.GetPluginCapabilitiesRequest) (*spec.GetPluginCapabilitiesResponse, error) {
	return &spec.GetPluginCapabilitiesResponse{Capabilities: []*spec.PluginCapability{{
		Type: &spec.PluginCapability_Service_{Service: &spec.PluginCapability_Service{
			Type: spec.PluginCapability_Service_VOLUME_ACCESSIBILITY_CONSTRAINTS,
		}},
	}}}, nil
}

func (i identity) Probe(context.Context, *spec.ProbeRequest) (*spec.ProbeResponse, error) {
	return &spec.ProbeResponse{Ready: wrapperspb.Bool(i.whyNotReady() == nil)}, nil
}

// registrar introduces the plugin to kubelet, which is otherwise the job of a sidecar.
type registrar struct {
	registration.UnimplementedRegistrationServer

	endpoint string
	refused  chan<- error
}

func (r registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{
		Type: registration.CSIPlugin, Name: v1alpha1.DriverName, Endpoint: r.endpoint, SupportedVersions: []string{"1.0.0"},
	}, nil
}

// NotifyRegistrationStatus stops the plugin if kubelet refuses it. The plugin's pod then shows the reason, and the
// restarted plugin registers again.
func (r registrar) NotifyRegistrationStatus(_ context.Context, status *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	if status.GetPluginRegistered() {
		klog.InfoS("Registered with kubelet")
	} else {
		select {
		case r.refused <- fmt.Errorf("kubelet refused the plugin: %s", status.GetError()):
		default:
		}
	}
	return &registration.RegistrationStatusResponse{}, nil
}
