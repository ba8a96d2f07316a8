package main

import (
	"fmt"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

const resolvConf = "/etc/resolv.conf"

const domainRemedy = "set the Helm value kubernetesClusterDomain (or KUBERNETES_CLUSTER_DOMAIN), for example to cluster.local"

// clusterDomain returns the setting if there is one, else the domain in the search list that kubelet gives each pod.
func clusterDomain(setting, resolvConf string) (string, error) {
	if domain := strings.Trim(strings.ToLower(strings.TrimSpace(setting)), "."); domain != "" {
		if len(validation.IsDNS1123Subdomain(domain)) > 0 {
			return "", fmt.Errorf("the cluster domain %q is not a DNS name; %s", setting, domainRemedy)
		}
		return domain, nil
	}
	text, err := os.ReadFile(resolvConf) //nolint:gosec // Only tests name another file.
	if err != nil {
		return "", fmt.Errorf("find the cluster domain: %w; %s", err, domainRemedy)
	}
	for line := range strings.Lines(string(text)) {
		// kubelet writes "search <namespace>.svc.<domain> svc.<domain> <domain>".
		words := strings.Fields(line)
		for i := 2; i < len(words) && words[0] == "search"; i++ {
			if domain, ok := strings.CutPrefix(words[i], "svc."); ok && strings.HasSuffix(words[i-1], "."+words[i]) {
				return strings.TrimSuffix(domain, "."), nil
			}
		}
	}
	return "", fmt.Errorf("%s does not tell the cluster domain; %s", resolvConf, domainRemedy)
}
