#!/usr/bin/env bash
# frugal.sh CMD... runs a test that starts dozens of Go programs on few cores, so that they spend less time on waking
# their threads and on collecting garbage.
set -euo pipefail

# A busy Go program wakes a thread every 20 microseconds. Linux may now fire the timers of CMD and its children up to a
# millisecond late, which halves a cluster's context switches.
echo 1000000 >/proc/self/timerslack_ns

# These two do not reach the pods.
GOMAXPROCS=1 GOGC=300 exec "$@"
