package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestClusterDomain(t *testing.T) {
	const kubelets = "nameserver 10.96.0.10\n\nsearch listener-system.svc.k8s.example svc.k8s.example k8s.example corp.example\noptions ndots:5\n"
	for _, row := range []struct{ name, setting, resolvConf, want, wantError string }{
		{name: "from kubelet's search list", resolvConf: kubelets, want: "k8s.example"},
		{name: "the setting wins", setting: "cluster.local", resolvConf: kubelets, want: "cluster.local"},
		{name: "the setting as people type it", setting: " Cluster.Local. ", want: "cluster.local"},
		{name: "a blank setting", setting: " ", resolvConf: kubelets, want: "k8s.example"},
		{name: "final dots", resolvConf: "search a.svc.cluster.local. svc.cluster.local.", want: "cluster.local"},
		{name: "a namespace called svc", resolvConf: "search svc.svc.cluster.local svc.cluster.local", want: "cluster.local"},
		{name: "a comment", resolvConf: "# a.svc.old svc.old\n" + kubelets, want: "k8s.example"},
		{name: "a bad setting", setting: "http://cluster", wantError: `"http://cluster" is not a DNS name`},
		{name: "the host's search list", resolvConf: "search corp.example svc.corp.example\n", wantError: "does not tell"},
		{name: "no file", wantError: "no such file"},
	} {
		t.Run(row.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "resolv.conf")
			if row.resolvConf != "" {
				require.NoError(t, os.WriteFile(path, []byte(row.resolvConf), 0o644))
			}
			domain, err := clusterDomain(row.setting, path)
			assert.Equal(t, row.want, domain)
			if row.wantError == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, row.wantError)
			assert.ErrorContains(t, err, "kubernetesClusterDomain")
		})
	}
}
