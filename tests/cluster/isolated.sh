#!/bin/sh
# isolated.sh [--slurm] COMMAND...: runs the command on a machine of its own, perhaps with a Slurm
# of one node. Launchers listen on the network, so nothing else can reach it, and all of its
# processes end with this script.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "$1" != --inside ]; then
    [ "$(id -u)" = 0 ] || user=--map-root-user
    exec unshare ${user:+"$user"} --net --uts --pid --fork --kill-child --mount-proc sh "$0" --inside "$@"
fi
shift
hostname localhost
ip link set lo up
# The resolver gives no address of a kind that only the loopback device has.
ip link add wire type veth peer name far
ip address add 192.0.2.1/24 dev wire
ip link set wire up

if [ "$1" = --slurm ]; then
    shift
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    export SLURM_CONF="$state/slurm.conf"
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
StateSaveLocation=$state
SlurmdSpoolDir=$state
TmpFS=$state
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
NodeName=localhost CPUs=32
PartitionName=all Nodes=localhost Default=YES
END
    slurmctld -D >"$state/slurmctld.log" 2>&1 &
    slurmd -D >"$state/slurmd.log" 2>&1 &
    timeout 60 srun true || { cat "$state"/*.log >&2 && exit 1; }
fi
"$@"
