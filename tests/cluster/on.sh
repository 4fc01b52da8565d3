#!/bin/sh
# on.sh MACHINE WORDS...: what ssh is to the cluster of isolated.sh.
set -eu
machine=$1
shift
exec nsenter --net="/run/netns/$machine" unshare --uts sh -c "hostname $machine; $*"
