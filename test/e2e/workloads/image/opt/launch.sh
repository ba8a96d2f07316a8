# shellcheck shell=bash
# What the launchers share. They take the arguments of the products' own scripts, which the bundle lacks.
ROOT=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..

# Many short-lived JVMs share two cores, so these flags favour a quick start.
java() {
	exec "$ROOT/opt/java/bin/java" -Xmx384m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Dfile.encoding=UTF-8 "$@"
}

# hadoop LOG_LEVEL CONF_DIR CLASS ARG...
hadoop() {
	local home=$ROOT/opt/hadoop
	java --add-opens=java.base/{java.lang,java.lang.reflect,java.io,java.net,java.nio,java.util,java.util.concurrent,sun.nio.ch,jdk.internal.misc}=ALL-UNNAMED \
		-Dlog.level="$1" -Dzookeeper.jmx.log4j.disable=true \
		-cp "$2:$home/share:$home/lib/*:$ROOT/opt/clients" "${@:3}"
}
