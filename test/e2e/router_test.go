//go:build cluster

package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/listener-csi/listener-csi/internal/route"
	"github.com/listener-csi/listener-csi/internal/testcluster"
)

// routerAddress is the test process's own address on the nodes' network.
const routerAddress = "198.18.0.1"

// router stands in for OpenShift's: it gives each host to the first Route that claims it, rejects the others,
// and passes TLS through to the Route's Service by SNI.
type router struct {
	space    *testcluster.Space
	backends sync.Map // host → address of the Service
}

func startRouter(s *testcluster.Space) {
	ctx, r := s.T.Context(), &router{space: s}
	// Like a real router, and unlike the client, it may reach cluster IPs.
	_, err := testcluster.Run("", "ip", "route", "replace", "198.18.128.0/18", "via", "198.18.0.11")
	require.NoError(s.T, err)
	socket, err := net.Listen("tcp", routerAddress+":443")
	require.NoError(s.T, err)
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	go wait.UntilWithContext(ctx, r.admit, 100*time.Millisecond)
	go func() {
		for conn, err := socket.Accept(); err == nil; conn, err = socket.Accept() {
			go r.pass(conn)
		}
	}()
}

// admit leaves every failure to its next round.
func (r *router) admit(ctx context.Context) {
	var routes route.List
	_ = r.space.Client.List(ctx, &routes, client.InNamespace(r.space.Name))
	for _, o := range routes.Items {
		service, err := testcluster.Find[corev1.Service](r.space, o.Spec.To.Name)
		if err != nil {
			continue
		}
		var backend string
		for _, port := range service.Spec.Ports {
			if port.Name == o.Spec.Port.TargetPort.String() {
				backend = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port)))
			}
		}
		host := cmp.Or(o.Spec.Host, cmp.Or(o.Spec.Subdomain, o.Name+"-"+o.Namespace)+".apps.example.com")
		verdict := route.Condition{Type: route.Admitted, Status: metav1.ConditionTrue}
		if holder, _ := r.backends.LoadOrStore(host, backend); holder != backend {
			verdict.Status, verdict.Reason, verdict.Message = metav1.ConditionFalse, "HostAlreadyClaimed", "an older Route has "+host
		}
		status := route.Status{Ingress: []route.Ingress{{Host: host, RouterName: "default", Conditions: []route.Condition{verdict}}}}
		if !equality.Semantic.DeepEqual(status, o.Status) {
			o.Status = status
			_ = r.space.Client.Status().Update(ctx, &o)
		}
	}
}

func (r *router) pass(conn net.Conn) {
	defer conn.Close()
	var hello bytes.Buffer
	var host string
	_ = tls.Server(eavesdropper{conn, io.TeeReader(conn, &hello)}, &tls.Config{
		GetConfigForClient: func(info *tls.ClientHelloInfo) (*tls.Config, error) {
			host = info.ServerName
			return nil, errors.New("only the name was wanted")
		},
	}).Handshake()
	address, ok := r.backends.Load(host)
	if !ok {
		return
	}
	backend, err := net.DialTimeout("tcp", address.(string), time.Second)
	if err != nil {
		return
	}
	defer backend.Close()
	go func() { _, _ = io.Copy(backend, io.MultiReader(&hello, conn)) }()
	_, _ = io.Copy(conn, backend)
}

// eavesdropper lets crypto/tls read a connection, and not answer.
type eavesdropper struct {
	net.Conn

	from io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.from.Read(p) }
func (eavesdropper) Write(p []byte) (int, error)  { return len(p), nil }
