// Command csi-node is the node plugin: it writes each pod's addresses into its listener volumes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/listener-csi/listener-csi/internal/logging"
	"github.com/listener-csi/listener-csi/internal/version"
	"github.com/listener-csi/listener-csi/pkg/csi"
)

func main() {
	options := csi.Options{Version: version.Number}
	flag.StringVar(&options.NodeName, "node-name", "", "the name of this node (required)")
	flag.StringVar(&options.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "kubelet's --root-dir, mounted at the same path")
	podUID := flag.String("pod-uid", "", "the UID of this pod, to check --kubelet-dir with")
	healthAddress := flag.String("health-probe-bind-address", ":8081", "where to serve /healthz and /readyz")
	printVersion := flag.Bool("version", false, "print the version, and exit")
	logging.AddFlags(flag.CommandLine)
	flag.Parse()
	if *printVersion {
		fmt.Println("csi-node", version.Number)
		return
	}

	if err := run(options, *podUID, *healthAddress); err != nil {
		klog.ErrorS(err, "Stopping")
		klog.FlushAndExit(klog.ExitFlushTimeout, 1)
	}
	klog.Flush()
}

func run(options csi.Options, podUID, healthAddress string) error {
	if options.NodeName == "" {
		return errors.New("--node-name is required")
	}
	// Check the directory now. With a wrong one, kubelet would never find the plugin, and nothing would report why.
	if _, err := os.Stat(filepath.Join(options.KubeletDir, "pods", podUID)); err != nil {
		return fmt.Errorf("%s is not kubelet's directory on node %s; set the Helm value kubeletDir to kubelet's --root-dir: %w", options.KubeletDir, options.NodeName, err)
	}
	bootID, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return fmt.Errorf("read the boot ID: %w", err)
	}
	options.BootID = strings.TrimSpace(string(bootID))
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find the launcher: %w", err)
	}
	options.Launcher = filepath.Join(filepath.Dir(self), "launcher")
	config, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("find the API server: %w", err)
	}
	syscall.Umask(0o022) // Pods of any user read what we write.

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	options.Probes = http.NewServeMux()
	// /healthz checks nothing more, because a restart would not bring the API server back.
	options.Probes.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	failed := make(chan error, 2)
	go func() {
		failed <- (&http.Server{Addr: healthAddress, Handler: options.Probes, ReadHeaderTimeout: 5 * time.Second}).ListenAndServe()
	}()
	go func() { failed <- csi.Run(ctx, config, options) }()
	klog.InfoS("Starting", "version", version.Number, "node", options.NodeName, "kubeletDir", options.KubeletDir)
	return <-failed
}
