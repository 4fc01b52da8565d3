#!/bin/sh
# fi_pingpong.sh MILLISECONDS latency_SIZE...: libfabric's own ping-pong between the machines one and
# two, over the provider that HT takes. It takes turns and prints as command_line.h says.
set -eu
here=$(dirname "$0")
shift
exec 3<"$BENCH_TURN_FILE"
await_turn() { dd bs=1 count=1 status=none <&3 >/dev/null; }

provider=$("$HT_TEST_ON" one fi_info -l | grep -qx net: && echo net || echo tcp)
echo ready
for row in "$@"; do
    await_turn
    bytes=$(numfmt --from=iec "$(echo "${row#latency_}" | tr -d B)")
    run="sh '$here/on_own_core.sh' fi_pingpong -p $provider -e rdm -m tagged -d wire -S $bytes -I $((200 + 20000 / (1 + bytes / 4096)))"
    "$HT_TEST_ON" one "$run" >/dev/null &
    until "$HT_TEST_ON" one ss -Hltn | grep -q 47592; do sleep 0.05; done
    "$HT_TEST_ON" two "$run one" | awk -v row="$row" 'NR == 2 { print row, $7, 0, 0 }'
    wait
done
await_turn
