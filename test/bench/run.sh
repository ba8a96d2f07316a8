#!/usr/bin/env bash
# Runs the benchmark, or some of its parts, into dist/bench. docs/performance.md has the method.
#
#   run.sh [PART...]     after "make build image"; a part that is run again replaces its figures
#
# On real nodes:       start variants balancer address group calls burst failover outage node
# On simulated nodes:  shared 500 1000 5000 plain 10000 churn
#
# SHRINK=10 divides every count and delay by 10, to try out a change, and writes to dist/bench/trial.
# CONTROLLER=/path/to/program puts another build of the controller on the simulated nodes.
set -euo pipefail

cd "$(dirname "$0")"
root=$(cd ../.. && pwd)
out=$root/dist/bench${SHRINK:+/trial}
if (($# == 0)); then
	rm -f "$out/results.json"
	set -- start variants balancer address group calls burst failover outage node shared 500 1000 5000 plain 10000 churn
fi

real=() rough=() node='' simulated=()
for part in "${@,,}"; do
	case $part in
	start | variants | balancer | address | group | calls | burst) real+=("${part^}") ;;
	failover | outage) rough+=("${part^}") ;;
	node) node=1 ;;
	500 | 1000 | 5000 | 10000) simulated+=("Scale$part") ;;
	plain) simulated+=(Plain5000) ;;
	shared | churn) simulated+=("${part^}") ;;
	*) echo "$0: there is no part \"$part\"" >&2 && sed -n '4,10s/^# \?//p' "${0##*/}" >&2 && exit 2 ;;
	esac
done

# The figures are listener-csi's own, so they must not include the time that MetalLB takes.
export BALANCER=stand-in

mkdir -p "$out"
go test -c -tags cluster -o "$root/bin/bench" .

# A part that fails does not cost the figures of the others.
status=0
measure() {
	local IFS='|'
	"$root/hack/cluster.sh" with "$root/bin/bench" -test.v -test.timeout 0 -test.benchtime 1x -test.bench "^Benchmark($*)\$" \
		-out "$out" -shrink "${SHRINK:-1}" || status=1
}

((${#real[@]} == 0)) || measure "${real[@]}"
# These get a cluster of their own, so that no other part is measured in their wake.
((${#rough[@]} == 0)) || measure "${rough[@]}"
[ -z "$node" ] || measure Node
# Simulated nodes send no heartbeats, and have no kube-proxy to read endpoints.
for part in "${simulated[@]}"; do
	NODES=0 CONTROLLER_MANAGER_FLAGS="--kube-api-qps=1000 --kube-api-burst=1000
		--controllers=*,-node-lifecycle-controller,-endpoints-controller,-endpointslice-controller" measure "$part"
done
cat "$out/table.md"
exit $status
