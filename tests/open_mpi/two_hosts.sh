#!/bin/sh
# two_hosts.sh MPIRUN ARGUMENTS...: runs a job with two ranks on each of two hosts.
#
# The hosts are network namespaces that are joined to each other and to nothing else. They and
# all their processes end with this script.
set -eu
PATH=$PATH:/usr/sbin:/sbin

case $1 in
--agent) # What mpirun has in place of ssh: --agent HOST COMMAND...
    shift 2
    exec nsenter --target "$SECOND_HOST" --net --uts sh -c "$*"
    ;;
--inside)
    shift
    ;;
*)
    exec unshare --map-root-user --net --uts --pid --fork --kill-child --mount-proc \
        sh "$0" --inside "$@"
    ;;
esac

unshare --net --uts sleep infinity &
export SECOND_HOST=$!
while [ "$(readlink /proc/self/ns/net)" = "$(readlink /proc/$SECOND_HOST/ns/net)" ]; do
    sleep 0.05
done

ip link add wire type veth peer name wire netns $SECOND_HOST
# shellcheck disable=SC2016 # the inner shells expand them
set_up='hostname $1 && ip link set lo up && ip address add $2/24 dev wire && ip link set wire up'
sh -c "$set_up" - first 192.0.2.1
nsenter --target $SECOND_HOST --net --uts sh -c "$set_up" - second 192.0.2.2

mpirun=$1
shift
OMPI_MCA_oob_tcp_if_include=wire OMPI_MCA_btl_tcp_if_include=wire \
    OMPI_MCA_plm_rsh_agent="$0 --agent" PRTE_MCA_plm_ssh_agent="$0 --agent" \
    "$mpirun" --host 192.0.2.1:2,192.0.2.2:2 -n 4 "$@"
echo "bytes on the wire: $(awk '$1 == "wire:" { print $2 + $10 }' /proc/net/dev)"
