# The init process of a bubblewrap sandbox. It starts commands for the driver, so the driver spawns
# nothing per command. It uses only builtins, so it keeps working whatever files a command removes.
#
#   run N M      Reads N bytes of script and M bytes of input, both escaped for printf, starts the
#                script and replies with its process group id. The driver then opens descriptors
#                5, 6 and 7 (stdout, stderr, exit status) through /proc.
#   kill PID...  Kills processes or process groups; -1 is every other process in the sandbox.
#   status       Replies "busy" if background processes exist, else "idle". No command may be running.
#   ping         Replies "pong".
max_processes=$1 max_file_kib=$2
exec 2>/dev/null
# With this flag, descriptor 7 is the directory of this namespace's pid_max. PIDs up to 300 are not reused.
[[ $3 == set-pid-max ]] && echo $((max_processes + 301)) >/proc/self/fd/7/pid_max
# Close descriptors inherited from the driver's parent. Bash reads this file from descriptor 255.
for path in /proc/self/fd/*; do
  fd=${path##*/}
  ((fd > 2 && fd != 255)) && exec {fd}>&-
done
# Without job control, commands would share this process group and ignore SIGINT.
set -m
# Ignore signals, never catch them: with a trap pending, bash's SIGCHLD handler jumps out of `wait`
# even from inside free(), and later commands abort on the corrupt heap.
trap '' INT
original_lc_all=$LC_ALL LC_ALL=C

if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
  # Since bash 5.1 a here-string is a pipe, and needs no fork.
  create_pipes() { exec 5<<<'' 6<<<'' 7<<<'' && read -r -u 5 && read -r -u 6 && read -r -u 7; }
else
  create_pipes() { exec 5< <(:) 6< <(:) 7< <(:); }
fi

# The script is passed in a variable, or in a pipe if it is too long: in argv, `pkill -f` would match it.
# Closing descriptor 3 signals the command's exit, so no process that may outlive it can inherit that.
execute_script() {
  # Catching INT here resets it to its default action in the command.
  trap : HUP INT TERM
  ulimit -c 0 -u "$max_processes" -f "$max_file_kib"
  if ((${#script} < 100000)); then
    printf -v script %b "$script"
  else
    exec 8< <(exec 3>&-; printf %b "$script")
    script='eval "$(</dev/fd/8)" 8<&-'
  fi
  if [[ $input ]]; then exec < <(exec 3>&-; printf %b "$input"); else exec </dev/null; fi
  [[ $original_lc_all ]] && LC_ALL=$original_lc_all
  _script="unset _script; $script" bash -c 'eval "$_script"' 2>&4 3>&- 4>&-
  echo $? >&3
}

start_command() {
  read -r -N "$1" script && read -r -N "$2" input && create_pipes || return
  { execute_script 5<&- 6<&- 7<&- & } >/dev/fd/5 4>/dev/fd/6 3>/dev/fd/7
}

echo ready
while read -r verb operands; do
  case $verb in
    run) if start_command $operands; then echo $!; else echo failed; fi ;;
    kill) kill -KILL -- $operands ;;
    status) wait; if kill -0 -- -1; then echo busy; else echo idle; fi ;;
    ping) echo pong ;;
  esac
done
