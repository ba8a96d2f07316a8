#!/usr/bin/env bash
# Loads a stand-in for each image of the examples onto every node. deploy.sh calls it, under hack/cluster.sh.
#
# All stand-ins hold the programs that servers.sh installs. Each has the user of the real image, so that an example
# fails here if it would lack a permission there. overlays/image says which stands in for which.
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
ARCHITECTURE=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
WORK=$(mktemp -d "${CLUSTER_DIR:?run this under hack/cluster.sh}/images.XXXX")
trap 'rm -r "$WORK"' EXIT

digest() { echo "sha256:$(sha256sum <"$1" | cut -d' ' -f1)"; }

# add_image USER UID GID [DIRECTORY...] adds the image servers:USER, in which that user owns the directories.
add_image() {
	local user=$1 uid=$2 gid=$3 layer=$WORK/$1 directory
	mkdir -p "$layer/etc"
	echo "$user:x:$uid:$gid::/tmp:/bin/bash" >"$layer/etc/passwd"
	echo "$user:x:$gid:" >"$layer/etc/group"
	for directory in "${@:4}"; do install -d -o "$uid" -g "$gid" "$layer$directory"; done
	tar -C "$layer" --numeric-owner -cf "$layer.tar" .
	cat >"$layer.json" <<-END
		{"architecture": "$ARCHITECTURE", "os": "linux", "config": {"User": "$user", "Env": ["PATH=/bin"]},
		 "rootfs": {"type": "layers", "diff_ids": ["$servers", "$(digest "$layer.tar")"]}}
	END
	images+=("{\"Config\": \"$user.json\", \"RepoTags\": [\"servers:$user\"], \"Layers\": [\"servers.tar\", \"$user.tar\"]}")
}

tar -C "$("$HERE/servers.sh")" --owner=0 --group=0 -cf "$WORK/servers.tar" .
servers=$(digest "$WORK/servers.tar")
images=()

# The users are those of the images' Dockerfiles. ZooKeeper's image leaves root only in its entry point, which the
# example replaces. Users bring their own HBase image, so its stand-in has a user that no other container knows.
add_image root 0 0
add_image hadoop 1000 100
add_image trino 1000 1000 /data/trino
add_image stackable 1000 1000
add_image hbase 1234 1234

(IFS=, && echo "[${images[*]}]") >"$WORK/manifest.json"
for node in $(kubectl get nodes -o name); do
	(cd "$WORK" && tar -c -- *.json *.tar) | "$HERE/../../../hack/cluster.sh" node "${node#node/node-}" ctr -n k8s.io images import - >/dev/null
done
