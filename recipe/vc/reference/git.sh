export GIT_EDITOR=true

# stage_lines PATTERN PATHS DIFF_ARGUMENTS...
stage_lines() {
  for path in $2; do
    git diff -U9999 "${@:3}" -- "$path" | "$script_dir/filter_patch" "$1" | git apply --cached --recount
  done
}

stage_selection() {
  git reset -q
  stage_lines "$1" "$2"
  [ -z "$3" ] || git add -A -- $3
}

# run_with_stash COMMAND...: stashes uncommitted changes and untracked files while COMMAND runs.
run_with_stash() {
  if [ -z "$(git status --porcelain)" ]; then "$@"; return; fi
  git stash push -q --include-untracked
  "$@"
  git stash pop -q
}

# edit_todo SED_SCRIPT: runs an interactive rebase, and moves the lower branches of the stack with it.
edit_todo() {
  printf '%s\n' "$1" >"$script_dir/todo"
  git for-each-ref refs/heads --merged HEAD --no-merged $trunk --no-contains HEAD \
    --format '/^[a-z]* %(objectname)/a\%0aexec git branch -f %(refname:short)' >>"$script_dir/todo"
  GIT_SEQUENCE_EDITOR="'$script_dir/sed_in_place' -f '$script_dir/todo'" \
    git -c core.abbrev=no rebase -q -i --keep-base $trunk
}

# format_append_command COMMIT LINE: prints the sed command that adds LINE to the todo list after COMMIT.
format_append_command() { printf '/^pick %s/a\\\n%s' "$1" "$2"; }

# move_todo_line ACTION COMMIT AFTER_COMMIT
move_todo_line() { run_with_stash edit_todo "/^pick $2/d"$'\n'"$(format_append_command "$3" "$1 $2")"; }

# rebase_and_resolve ONTO PATH=SIDE...
rebase_and_resolve() {
  git rebase -q "$1" && return
  while [ -n "$(git ls-files --unmerged)" ]; do
    resolve_conflicted_files "${@:2}"
    git add -u
    git rebase --continue && return
  done
  return 1
}

step_commit() {
  stage_selection "${@:2}"
  git commit -q -m "$1"
}

step_amend() {
  step_commit "amend" "${@:2}"
  step_fixup "amend" "$1"
}

step_uncommit() {
  local commit=$(get_commit_id "$1")
  git reset -q
  stage_lines "$2" "$3" HEAD "$commit^"
  [ -z "$4" ] || git restore --staged --source "$commit^" -- $4
  git commit -q -m "uncommit"
  step_fixup "uncommit" "$1"
}

split_commit() {
  edit_todo "s/^pick $(get_commit_id "$1")/edit $(get_commit_id "$1")/"
  git reset -q HEAD^
  for ((index = 2; index < $#; index += 4)); do step_commit "${@:index:4}"; done
  git rebase --continue
}

step_split() { run_with_stash split_commit "$@"; }
step_undo() { git reset -q HEAD^; }
step_drop() { run_with_stash edit_todo "s/^pick $(get_commit_id "$1")/drop $(get_commit_id "$1")/"; }
step_move() { move_todo_line pick "$(get_commit_id "$1")" "$(get_commit_id "$2")"; }
step_fixup() { move_todo_line fixup "$(get_commit_id "$1")" "$(get_commit_id "$2")"; }
step_reword() { run_with_stash edit_todo "$(format_append_command "$(get_commit_id "$1")" "exec git commit -q --amend -m '$2'")"; }
step_recover() { run_with_stash git cherry-pick "$(find_reflog_commit "$1")"; }
step_rebase() { run_with_stash rebase_and_resolve $trunk "$@"; }
step_push() { git push -q --force-with-lease origin "$branch"; }

step_discard() {
  git add -A -- "$@"
  git restore --staged --worktree -- "$@"
}

copy_commit() {
  git switch -q "$3"
  git cherry-pick "$(get_commit_id "$1" "$2")"
  git switch -q "$branch"
}

step_copy() { run_with_stash copy_commit "$@"; }

step_pull() {
  git fetch -q origin
  run_with_stash rebase_and_resolve "origin/$branch" "$@"
}

step_create() { git switch -q -c "$1"; branch=$1; }
step_rename() { git branch -m "$1"; branch=$1; }
step_switch() { git switch -q "$1"; branch=$1; }
step_delete() { git branch -D "$1"; }
