#!/bin/bash
# shellcheck source=test/e2e/workloads/image/opt/launch.sh
. "$(dirname "$0")/../opt/launch.sh"
[ "$1" = start-foreground ] || { echo "usage: zkServer.sh start-foreground CONFIG" >&2 && exit 2; }
hadoop INFO "$(dirname "$2")" org.apache.phoenix.shaded.org.apache.zookeeper.server.ZooKeeperServerMain "$2"
