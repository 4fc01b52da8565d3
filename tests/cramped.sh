#!/bin/sh
# Cargo's runner for `cargo xtask test cramped`: runs a test as an ordinary user, on one core, with
# a /dev/shm of 64 MB. The mounts are private, and go with the test.
set -eu

if [ -z "${HT_TEST_USER-}" ]; then
    HT_TEST_USER=$(id -u)
    export HT_TEST_USER
    [ "$HT_TEST_USER" = 0 ] || exec unshare --map-root-user --mount "$0" "$@"
    exec unshare --mount "$0" "$@"
fi

as_nobody="setpriv --reuid=65534 --regid=65534 --clear-groups"

# lead_to DIRECTORY DESCRIPTOR: covers what is closed above it with an empty, open directory.
lead_to() {
    above=$1 closed=
    while above=${above%/*} && [ -n "$above" ]; do
        [ ! -d "$above" ] || $as_nobody test -x "$above" || closed=$above
    done
    [ -z "$closed" ] || mount -t tmpfs -o mode=755 way "$closed"
    mkdir -p "$1"
    mount --no-canonicalize --rbind "/proc/self/fd/$2" "$1"
}

# Root's checkout may be in its home, which no other user can enter.
if [ "$HT_TEST_USER" = 0 ]; then
    checkout=${0%/tests/*} target=${1%/debug/deps/*}
    # shellcheck disable=SC2094 # both are only read
    { lead_to "$checkout" 3; lead_to "$target" 4; } 3<"$checkout" 4<"$target"
fi

mount -t tmpfs -o size=64M,mode=1777 shm /dev/shm
# A test is TARGET/debug/deps/NAME, and keeps the programs that it compiles beside that.
for name in c-library open-mpi-tests; do
    mkdir -p "${1%/deps/*}/$name"
    mount -t tmpfs -o mode=1777 programs "${1%/deps/*}/$name"
done

core=$(taskset --cpu-list --pid $$ | sed 's/.*[ ,-]//')
# Outside CI, the tests that need root are skipped.
set -- env -u CI HT_TEST_BUILT=1 HOME=/dev/shm taskset --cpu-list "$core" "$@"
[ "$HT_TEST_USER" = 0 ] || exec unshare --map-user="$HT_TEST_USER" --map-group="$HT_TEST_USER" "$@"
exec $as_nobody "$@"
