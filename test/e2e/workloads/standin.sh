#!/usr/bin/env bash
# Loads a stand-in for the image of Valkey, MongoDB, NATS, etcd or nginx onto every node, under the name that the example uses.
# deploy.sh calls it, under hack/cluster.sh.
#
#   standin.sh IMAGE
#
# A stand-in holds the real server, and has the stock image's user, working directory and way of starting.
set -euo pipefail

HERE=$(dirname "$(readlink -f "$0")")
HACK=$HERE/../../../hack
ROOT=$(mktemp -d "${CLUSTER_DIR:?run this under hack/cluster.sh}/standin.XXXX")
trap 'rm -r "$ROOT"' EXIT
chmod 755 "$ROOT"

# add_program PROGRAM DIRECTORY copies a program and its libraries. Those of conda-forge lie in ../lib, beside it.
add_program() {
	local library
	install -D "$1" "$ROOT$2/${1##*/}"
	for library in $(ldd "$1" | grep -oP '\s\K/\S+'); do
		if [[ $library = */bin/../lib/* ]]; then install -D "$library" "$ROOT/lib/${library##*/}"; else install -D "$library" "$ROOT$library"; fi
	done
}

# with_entry_point SERVER USER DIRECTORY FLAG imitates Docker's official images. Their entry point starts as root, takes
# arguments with or without the server's name, gives the data directory to a user with the ID 999, and runs the server as
# that user. FLAG stands for what the image does to let other hosts connect.
with_entry_point() {
	local applet
	add_program "$1" /bin
	add_program "$(command -v busybox)" /bin
	add_program "$(command -v setpriv)" /bin
	for applet in sh cat chown stat; do ln -s busybox "$ROOT/bin/$applet"; done
	install -d -m 1777 "$ROOT/tmp"
	install -d "$ROOT/etc" "$ROOT$3"
	echo "$2:x:999:999::$3:/bin/sh" >"$ROOT/etc/passwd"
	install /dev/stdin "$ROOT/bin/docker-entrypoint.sh" <<-END
		#!/bin/sh -e
		[ "\$1" != ${1##*/} ] || shift
		chown -R 999 $3
		exec /bin/setpriv --reuid=999 --regid=999 --clear-groups ${1##*/} "\$@" $4
	END
}

case ${1:?usage: standin.sh IMAGE} in
valkey/valkey:*)
	with_entry_point "$("$HACK/tools.sh" valkey)/valkey-server" valkey /data "--protected-mode no"
	config='"Entrypoint":["docker-entrypoint.sh"],"WorkingDir":"/data"'
	;;
mongo:*)
	with_entry_point "$("$HACK/tools.sh" mongodb)/mongod" mongodb /data/db --bind_ip_all
	config='"Entrypoint":["docker-entrypoint.sh"]'
	;;
nats:*)
	add_program "$("$HACK/tools.sh" nats)/nats-server" ""
	config='"Entrypoint":["/nats-server"]'
	;;
*/etcd:*)
	add_program "$("$HACK/tools.sh" cluster)/etcd" /usr/local/bin
	config='"Cmd":["/usr/local/bin/etcd"],"WorkingDir":"/var/lib/etcd"'
	;;
nginx:*)
	add_program "$("$HACK/tools.sh" nginx)/nginx" /bin
	add_program "$(command -v busybox)" /bin
	for applet in sh cat; do ln -s busybox "$ROOT/bin/$applet"; done
	install -d "$ROOT"/{etc,run,var/lib/nginx,var/log/nginx}
	ln -s /dev/stdout "$ROOT/var/log/nginx/access.log"
	# The master process stays root. Debian's build gives the workers this user.
	echo nobody:x:65534:65534::/: >"$ROOT/etc/passwd"
	echo nogroup:x:65534: >"$ROOT/etc/group"
	config='"Cmd":["nginx","-g","daemon off;"]'
	;;
*) echo "there is no stand-in for the image $1" >&2 && exit 2 ;;
esac
"$HACK/cluster.sh" image "$1" "$ROOT" "$config"
