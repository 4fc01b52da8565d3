#!/bin/sh
# on_own_core.sh COMMAND...: runs it on the core that BENCH_CORE_MACHINE names for this machine.
exec taskset --cpu-list "$(printenv "BENCH_CORE_$(hostname)")" "$@"
