# Runs one command in a container. Standard input carries a marker line, then the script and its
# input, both escaped for printf. Any further input is a request to kill the command. Both output
# streams end with the marker and the exit code, so the driver need not wait for background children
# to close them.
script_bytes=$1 input_bytes=$2 max_file_kib=$3
read -r marker
LC_ALL=C read -r -N "$script_bytes" script
LC_ALL=C read -r -N "$input_bytes" input
exec 5<&0 </dev/null

# Once the engine stops reading, a service's output is discarded, so the service gets no SIGPIPE.
relay_output() { cat || exec cat >/dev/null; } 2>/dev/null 5<&-
if type cat >/dev/null 2>&1; then exec 6> >(relay_output) 7> >(relay_output >&2); else exec 6>&1 7>&2; fi
exec >/dev/null 2>&1

# With job control the command gets its own process group, and does not ignore SIGINT.
set -m
(
  ulimit -c 0 -f "$max_file_kib"
  echo 1000 >/proc/self/oom_score_adj
  exec 3< <(printf %b "$script") 5<&-
  [[ $input ]] && exec < <(printf %b "$input")
  exec "$BASH" -c 'eval "$(</dev/fd/3)" 3<&-' bash >&6 2>&7 6>&- 7>&-
) &
command_pid=$!
set +m

{
  read -r -u 5
  kill -KILL -- "-$command_pid"
  # Programs such as timeout create their own process groups, but stay in this session.
  for stat in /proc/[0-9]*/stat; do
    read -r fields <"$stat" && set -- ${fields##*) } &&
      [[ $4 == "$$" && $3 != "$$" ]] && kill -KILL -- "-$3"
  done
} 6>&- 7>&- &
listener_pid=$!

wait "$command_pid"
exit_code=$?
# After a kill request, let the listener finish killing the other process groups.
((exit_code == 137)) || kill -KILL "$listener_pid"
printf '%s%03d' "$marker" "$exit_code" >&6
printf '%s%03d' "$marker" "$exit_code" >&7
exit "$exit_code"
