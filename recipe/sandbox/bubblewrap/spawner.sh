# Starts sandboxes for the driver, because the cost of a fork grows with the size of the process. It
# exits when the driver does, and every sandbox with it. Descriptors 5 and 7 are passed to init.sh.
#
# It keeps three unused pipes, which the driver opens through /proc: 10 for requests to init.sh, 11
# for its replies and 12 for bubblewrap's options. The line `JOIN_PID COMMAND...` runs bubblewrap on
# those pipes, in the namespaces of JOIN_PID unless that is 0. The reply is bubblewrap's PID.

# Root owns the host's /dev/null even without capabilities, so `chmod -R 000 /` in a sandbox would
# break the host. Bubblewrap cannot bind a device read-only, but preserves a mount that already is.
# Root in a container may be unable to remount, and there /dev belongs to the container.
unshare_mounts=(unshare --mount --propagation=slave) remount_dev='mount -o remount,bind,ro /dev'
if ((EUID == 0)) && [[ $1 != protected ]] && "${unshare_mounts[@]}" $remount_dev; then
  exec "${unshare_mounts[@]}" sh -c "$remount_dev"' && exec "$@"' sh "$BASH" "$0" protected
fi

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
  # Since bash 5.1 a here-string is a pipe, and needs no fork.
  create_pipe() { exec 9<<<'' && read -r -u 9; }
else
  create_pipe() { exec 9< <(:); }
fi

create_pipes() {
  create_pipe && exec 10<&9 && create_pipe && exec 11<&9 && create_pipe && exec 12<&9 9<&-
}

launch_bubblewrap() {
  exec <&10 3<&12 2>&1 4>&1 10<&- 11<&- 12<&-
  ((join_pid)) || exec bwrap "$@"
  exec nsenter --target="$join_pid" --user --net --ipc --uts --preserve-credentials \
    bwrap "$@" 6<"/proc/$join_pid/ns/pid" 7<&-
}

# If the driver exits while bubblewrap starts, bubblewrap leaves a child that waits for it forever.
# That child is still in this session, and in the process group of its launch.
kill_launched_groups() {
  for stat in /proc/[0-9]*/stat; do
    read -r fields <"$stat" && set -- ${fields##*) } &&
      [[ $4 == "$$" && $3 != "$$" ]] && kill -KILL -- "-$3"
  done
}
# Run twice, because a process can fork and exit between the glob and the read of its stat file.
trap 'trap "" PIPE; kill_launched_groups; kill_launched_groups' EXIT
trap exit PIPE

# Without job control, every command in a sandbox would ignore SIGINT.
set -m
create_pipes && echo ready || exit
while read -r join_pid command; do
  { launch_bubblewrap --args 3 --json-status-fd 4 $command & } >/dev/fd/11
  bubblewrap_pid=$!
  disown
  create_pipes && echo "$bubblewrap_pid" || exit
done
