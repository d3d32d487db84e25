# Runs $dir/script, and prints one line: a marker, the exit status, and for each stream the count of
# omitted bytes and its first and last $head_bytes bytes. Harbor's own exec merges the streams, buffers
# them whole, waits for background children and kills nothing. Creating $dir/stop kills the command.

# truncate_middle FILE MAX_BYTES
truncate_middle() {
  local size=$(($(wc -c <"$1")))
  ((size > $2)) || return
  { head -c "$head_bytes" "$1"; tail -c "$head_bytes" "$1"; } >"$1.kept"
  cat "$1.kept" >"$1"
  echo "+$((size - 2 * head_bytes))" >>"$1.omitted"
}

list_process_tree() {
  echo "$1"
  for child in $(cat /proc/"$1"/task/*/children); do list_process_tree "$child"; done
}

monitor_command() {
  while sleep 0.2; kill -0 "$pid"; do
    [[ -e $dir/stop ]] && kill -KILL -- "-$pid" $(list_process_tree "$pid")
    mkdir "$dir/lock" || continue
    for stream in out err; do truncate_middle "$dir/$stream" $((2 * head_bytes + 8388608)); done
    rmdir "$dir/lock"
  done
}

exec 2>/dev/null
set -m
bash -c "eval \"\$(<$dir/script)\"" <"$dir/in" >>"$dir/out" 2>>"$dir/err" &
pid=$!
monitor_command >/dev/null </dev/null &
monitor_pid=$!
wait "$pid"
line="lorimer-result $?"
# Killing the monitor during a truncation would lose the output, so take its lock first.
for ((attempt = 0; attempt < 200; attempt++)); do
  mkdir -p "$dir" && mkdir "$dir/lock" && break
  sleep 0.05
done
kill -KILL -- "-$monitor_pid"
for stream in out err; do
  truncate_middle "$dir/$stream" $((2 * head_bytes))
  line+=" $((0 $(cat "$dir/$stream.omitted"))):"
  line+=$(head -c $((2 * head_bytes)) "$dir/$stream" | base64 | tr -d '\n')
done
rm -rf "$dir" "$dir.sh"
echo "$line"
