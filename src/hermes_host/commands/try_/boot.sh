#!/bin/sh
# Boot a container. Usage: boot.sh FOLDER CGROUP OPTIONS_OF_THE_OVERLAY
# All mounts are made in a namespace of their own, so they end with the container.
set -eu
folder=$1 cgroup=$2 options=$3

if [ "${4:-}" != inside ]; then
  echo $$ >"$cgroup/cgroup.procs"
  exec unshare --mount --cgroup --propagation=private sh "$0" "$@" inside
fi

# The container sees cgroup v2 alone, as on Proxmox, whatever this machine has.
mount --bind "$cgroup" /sys/fs/cgroup
for ids in /etc/subuid /etc/subgid; do
  [ ! -e $ids ] || mount --bind "$folder/ids" $ids
done
rm -rf "$folder/work/work/incompat" # a volatile overlay leaves this, and is not mounted again with it
mount --types overlay --options "$options,upperdir=$folder/changes,workdir=$folder/work" overlay "$folder/rootfs"
exec lxc-start --foreground --close-all-fds --lxcpath "${folder%/*}" --name "${folder##*/}"
