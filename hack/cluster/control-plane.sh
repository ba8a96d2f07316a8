# shellcheck shell=bash disable=SC2086 # The *_FLAGS settings are lists of words.
# etcd, the API server and its controllers, and DNS.

start_control_plane() {
	make_credentials >/dev/null
	# The audit log holds every call of listener-csi, so that tests can count them.
	cat >"$CLUSTER_DIR/audit.yaml" <<-END
		apiVersion: audit.k8s.io/v1
		kind: Policy
		omitStages: [RequestReceived]
		rules: [{level: Metadata, userGroups: ["system:serviceaccounts:listener-system"]}]
	END
	spawn etcd ip netns exec "$CLUSTER" etcd --data-dir "$CLUSTER_DIR/etcd" --unsafe-no-fsync --log-level warn
	start_apiserver
	start_controllers
	spawn scheduler ip netns exec "$CLUSTER" kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false $SCHEDULER_FLAGS
	start_dns
}

make_credentials() {
	local token
	openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj "/CN=$CLUSTER" -keyout "$CLUSTER_DIR/tls.key" -out "$CLUSTER_DIR/tls.crt" \
		-addext "subjectAltName=IP:$NET.1,IP:$SERVICES.1,IP:127.0.0.1,DNS:kubernetes.default.svc" 2>/dev/null
	token=$(openssl rand -hex 16)
	(umask 077 && echo "$token,admin,admin,system:masters" >"$CLUSTER_DIR/tokens.csv")
	kubectl config set-cluster "$CLUSTER" --server=https://$NET.1:6443 --certificate-authority="$CLUSTER_DIR/tls.crt" --embed-certs
	kubectl config set-credentials admin --token="$token"
	kubectl config set-context "$CLUSTER" --cluster="$CLUSTER" --user=admin
	kubectl config use-context "$CLUSTER"
}

# OpenShift enforces owner references, and a role that passes here passes without that too.
start_apiserver() {
	local policies='--feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true'
	[[ $(kube-apiserver --version) != *v1.30.* ]] || policies= # The oldest Kubernetes has no such API.
	spawn apiserver ip netns exec "$CLUSTER" kube-apiserver --etcd-servers http://127.0.0.1:2379 \
		--advertise-address $NET.1 --service-cluster-ip-range "$SERVICES.0/18${DUAL_STACK:+,$SERVICES6:/112}" --allow-privileged \
		--tls-cert-file "$CLUSTER_DIR/tls.crt" --tls-private-key-file "$CLUSTER_DIR/tls.key" --token-auth-file "$CLUSTER_DIR/tokens.csv" \
		--authorization-mode Node,RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
		--audit-policy-file "$CLUSTER_DIR/audit.yaml" --audit-log-path "$CLUSTER_DIR/log/audit.log" --audit-log-maxsize 2000 \
		--kubelet-preferred-address-types InternalIP --service-account-issuer https://kubernetes.default.svc \
		--service-account-key-file "$CLUSTER_DIR/tls.crt" --service-account-signing-key-file "$CLUSTER_DIR/tls.key" $policies $APISERVER_FLAGS
	await run curl --fail --cacert "$CLUSTER_DIR/tls.crt" https://$NET.1:6443/readyz
}

stop_apiserver() {
	pkill -9 --pidfile "$CLUSTER_DIR/pid/apiserver" --exact kube-apiserver
	await port_is_free "$CLUSTER" 6443
}

start_controllers() {
	spawn controller-manager ip netns exec "$CLUSTER" kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false \
		--root-ca-file "$CLUSTER_DIR/tls.crt" --service-account-private-key-file "$CLUSTER_DIR/tls.key" \
		--flex-volume-plugin-dir "$CLUSTER_DIR/flex" $CONTROLLER_MANAGER_FLAGS
	# A manager that loses the API server before its controllers run exits, and nothing here would start it again.
	await controllers_run
}

# The manager's health page, which has a self-signed certificate, lists the controllers once they have all started.
controllers_run() { [[ $(run curl --insecure 'https://127.0.0.1:10257/healthz?verbose') = *serviceaccount-controller* ]]; }

# Linux cuts a process's name at 15 characters.
stop_controllers() {
	pkill -9 --pidfile "$CLUSTER_DIR/pid/controller-manager" --exact kube-controller
	await port_is_free "$CLUSTER" 10257
}

# The hosts file stands for an administrator's own DNS records. The zone dns.example.com stands for a cloud's: it has
# a name server of its own, and the cluster's DNS caches its denials for 15 minutes. A test that adds a record to the
# zone's file must raise the serial number.
start_dns() {
	touch "$CLUSTER_DIR/hosts"
	cat >"$CLUSTER_DIR/zone" <<-END
		@ 900 SOA ns hostmaster 1 7200 900 86400 900
		@ 900 NS ns
		ns 900 A $NET.2
	END
	cat >"$CLUSTER_DIR/Corefile" <<-END
		cluster.local {
			bind $NET.1
			kubernetes {
				kubeconfig $KUBECONFIG $CLUSTER
			}
		}
		dns.example.com {
			bind $NET.2
			file $CLUSTER_DIR/zone {
				reload 1s
			}
		}
		dns.example.com {
			bind $NET.1
			cache
			forward . $NET.2
		}
		. {
			bind $NET.1
			hosts $CLUSTER_DIR/hosts {
				ttl 1
				reload 1s
			}
		}
	END
	spawn coredns ip netns exec "$CLUSTER" coredns -conf "$CLUSTER_DIR/Corefile"
}
