#!/bin/sh
# isolated.sh [--slurm] COMMAND...: runs the command on the front end of a cluster of its own.
#
# Its machines are the network namespaces one, two and three, which `on.sh` enters. Each has the device
# wire, whose other end on the front end's bridge has the machine's name. Nothing else can reach the
# cluster, and all of its processes end with this script.
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ "$1" != --inside ]; then
    [ "$(id -u)" = 0 ] || user=--map-root-user
    exec unshare ${user:+"$user"} --net --uts --pid --fork --kill-child --mount-proc sh "$0" --inside "$@"
fi
shift
on=$(cd "$(dirname "$0")" && pwd)/on.sh
mount -t tmpfs none /run
hostname front
ip link set lo up
ip link add name bridge0 type bridge
ip address add 192.0.2.254/24 dev bridge0
ip link set bridge0 up
printf '127.0.0.1 localhost\n192.0.2.254 front\n' >/run/hosts
number=1
for host in one two three; do
    ip netns add $host
    ip link add name $host type veth peer name wire netns $host
    ip link set dev $host master bridge0 up
    ip -n $host address add 192.0.2.$number/24 dev wire
    ip -n $host link set wire up
    ip -n $host link set lo up
    echo "192.0.2.$number $host" >>/run/hosts
    number=$((number + 1))
done
mount --bind /run/hosts /etc/hosts

# Each launcher's stand-in for ssh.
export HT_TEST_ON="$on" HYDRA_LAUNCHER=rsh HYDRA_LAUNCHER_EXEC="$on" I_MPI_HYDRA_BOOTSTRAP=rsh \
    I_MPI_HYDRA_BOOTSTRAP_EXEC="$on" PRTE_MCA_plm_ssh_agent="$on" PRTE_MCA_plm_ssh_no_tree_spawn=1

if [ "$1" = --slurm ]; then
    shift
    export SLURM_CONF=/run/slurm.conf
    cat >$SLURM_CONF <<END
ClusterName=test
SlurmctldHost=front
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=sched_min_interval=0
SlurmdParameters=config_overrides
StateSaveLocation=/run
SlurmdSpoolDir=/run/%n
TmpFS=/run/%n
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/%n.pid
NodeName=one,two,three CPUs=32
PartitionName=all Nodes=ALL Default=YES
END
    slurmctld -D >/run/front.log 2>&1 &
    for host in one two three; do
        mkdir /run/$host
        "$on" $host exec slurmd -D >/run/$host.log 2>&1 &
    done
    timeout 60 srun -N 3 true || { cat /run/*.log >&2 && exit 1; }
fi
"$@"
