preset: stable-nodes
kubeletDir: /var/lib/kubelet
labels: {stackable.tech/vendor: Stackable} # one of the values that our chart would refuse
