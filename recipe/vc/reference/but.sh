# $branch is the top of the one applied stack after every step.

# run_with_backup PATHS COMMAND...: runs COMMAND, and then restores the worktree content of PATHS.
run_with_backup() {
  local backup_dir=$(mktemp -d "$script_dir/XXXXXX")
  for path in $1; do cp "$path" "$backup_dir/${path//\//_}"; done
  "${@:2}"
  for path in $1; do cp "$backup_dir/${path//\//_}" "$path"; done
}

# Prints the arguments that `but diff` lists, which for a renamed file is only the new path.
filter_changed_paths() {
  local listing=$(but diff --json)
  for path in "$@"; do
    if [[ $listing == *"\"path\": \"$path\""* ]]; then echo "$path"; fi
  done
}

# but cannot split a hunk, so this removes the unselected changes from the files first.
run_on_matching_lines() {
  for path in $2; do "$script_dir/keep_matching_changes" <(git show "$branch:$path") "$path" "$1"; done
  but "${@:4}" $2 $(filter_changed_paths $3)
}

# run_with_selection PATTERN PARTIAL_PATHS WHOLE_PATHS BUT_ARGUMENTS...: runs but on a selection of uncommitted work.
run_with_selection() { run_with_backup "$2" run_on_matching_lines "$@"; }

# remove_lines_from_commit SUBJECT PATTERN PATHS: amends a commit with the removal of its lines that match.
remove_lines_from_commit() {
  for path in $3; do
    restore_files "$(get_commit_id "$1")^" "$path"
    "$script_dir/keep_matching_changes" <(git show "$branch:$path") "$path" "$2"
  done
  but amend -t "$(get_commit_id "$1")" $3
}

# resolve_conflicted_commits PATH=SIDE...: resolves conflicted commits, oldest first.
resolve_conflicted_commits() {
  local commit
  while commit=$(git log --format=%H --grep '^GitButler-Conflict' "$branch" | tail -1); [ -n "$commit" ]; do
    but resolve "$commit"
    resolve_conflicted_files "$@"
    but resolve finish
  done
}

step_commit() { run_with_selection "${@:2}" commit -b "$branch" -m "$1"; }
step_amend() { run_with_selection "${@:2}" amend -t "$(get_commit_id "$1")"; }

step_uncommit() {
  [ -z "$3" ] || run_with_backup "$3" remove_lines_from_commit "$1" "$2" "$3"
  for path in $(git show --format= --name-only "$(get_commit_id "$1")"); do
    if [[ " $4 " == *" $path "* ]]; then but uncommit "$(get_commit_id "$1"):$path"; fi
  done
}

step_split() {
  local parent=$2
  step_reword "$1" "$2"
  shift 5
  for ((index = 1; index < $#; index += 4)); do step_uncommit "$parent" "${@:index+1:3}"; done
  for ((; $# > 0; )); do
    run_with_selection "${@:2:3}" commit --above "$(get_commit_id "$parent")" -m "$1"
    parent=$1
    shift 4
  done
}

step_undo() { but uncommit "$(get_commit_id "$1")"; }
step_drop() { but discard "$(get_commit_id "$1")"; }
step_discard() { but discard "$@"; }
step_move() { but move "$(get_commit_id "$1")" --above "$(get_commit_id "$2")"; }
step_fixup() { but squash "$(get_commit_id "$1")" -t "$(get_commit_id "$2")" -u; }
step_reword() { but reword "$(get_commit_id "$1")" -m "$2"; }
step_recover() { but pick "$(find_reflog_commit "$1")" -b "$branch"; }
step_push() { but push "$branch"; }

step_copy() {
  [ "$3" = "$branch" ] || but apply "$3"
  but pick "$(get_commit_id "$1" "$2")" -b "$3"
  [ "$3" = "$branch" ] || but unapply "$3"
}

step_rebase() {
  but pull
  resolve_conflicted_commits "$@"
}

step_pull() {
  but pull
  but branch update "$branch"
  resolve_conflicted_commits "$@"
}

step_create() {
  if [ "$branch" = $trunk ]; then but branch new "$1"; else but branch new "$1" --above "$branch"; fi
  branch=$1
}

step_switch() {
  but unapply "$branch"
  but apply "$1"
  branch=$1
}

step_rename() { but reword "$branch" -m "$1"; branch=$1; }

step_delete() {
  but apply "$1"
  but branch delete "$1"
}
