package baseline

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"
)

// plugin serves one kubelet, with registration and CSI on the same socket.
type plugin struct {
	csi.UnimplementedNodeServer
	registration.UnimplementedRegistrationServer

	driver Driver
	node   string
	varLib string
	api    kubernetes.Interface
	tried  sync.Map // of target paths
}

func (p *plugin) serve(ctx context.Context) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "unix", filepath.Join(p.varLib, "kubelet/plugins_registry", p.driver.Name+".sock"))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	csi.RegisterNodeServer(server, p)
	registration.RegisterRegistrationServer(server, p)
	context.AfterFunc(ctx, server.Stop)
	go func() {
		if err := server.Serve(socket); err != nil {
			klog.ErrorS(err, "Stopped serving", "driver", p.driver.Name, "node", p.node)
		}
	}()
	return nil
}

func (p *plugin) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: p.driver.Name, SupportedVersions: []string{"1.0.0"}}, nil
}

func (*plugin) NotifyRegistrationStatus(context.Context, *registration.RegistrationStatus) (*registration.RegistrationStatusResponse, error) {
	return &registration.RegistrationStatusResponse{}, nil
}

func (p *plugin) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: p.node}, nil
}

func (*plugin) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{}, nil
}

func (p *plugin) NodePublishVolume(ctx context.Context, req *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	if p.driver.retries {
		if _, again := p.tried.LoadOrStore(req.GetTargetPath(), true); !again || !p.hasAddress(ctx, req.GetVolumeContext()) {
			return nil, status.Error(codes.Unavailable, "there is no address yet")
		}
	}
	return &csi.NodePublishVolumeResponse{}, os.MkdirAll(p.outside(req.GetTargetPath()), 0o750)
}

func (*plugin) NodeUnpublishVolume(context.Context, *csi.NodeUnpublishVolumeRequest) (*csi.NodeUnpublishVolumeResponse, error) {
	return &csi.NodeUnpublishVolumeResponse{}, nil // kubelet removes an empty target.
}

func (p *plugin) hasAddress(ctx context.Context, attributes map[string]string) bool {
	if attributes[AttributeService] == "" {
		return true
	}
	service, err := p.api.CoreV1().Services(attributes["csi.storage.k8s.io/pod.namespace"]).Get(ctx, attributes[AttributeService], metav1.GetOptions{})
	return err == nil && len(service.Status.LoadBalancer.Ingress) > 0
}

// outside turns a path on the node into one that this process can open.
func (p *plugin) outside(path string) string {
	return filepath.Join(p.varLib, strings.TrimPrefix(path, "/var/lib"))
}
