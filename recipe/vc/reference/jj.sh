# Uncommitted work is @, and the branch is at @- after every step.

# select_lines LEFT RIGHT PATTERN PATHS: a diff editor that keeps the lines that match.
define_script select_lines <<'END'
for path in $4; do "${0%/*}/keep_matching_changes" "$1/$path" "$2/$path" "$3"; done
END

# run_with_selection PATTERN PARTIAL_PATHS WHOLE_PATHS JJ_ARGUMENTS...: runs jj on a selection.
run_with_selection() {
  if [ -z "$2" ]; then jj "${@:4}" $3; return; fi
  jj "${@:4}" --tool pick --config "merge-tools.pick.program='$script_dir/select_lines'" \
    --config "merge-tools.pick.edit-args=['\$left', '\$right', '$1', '$2']" $2 $3
}

format_revset() { echo "subject(exact:\"$1\") & ::${2:-@}"; }
move_bookmark() { jj bookmark set "$branch" -r @- --allow-backwards; }

# rebase_and_resolve ONTO PATH=SIDE...: resolves each conflict in the oldest commit that has it.
rebase_and_resolve() {
  jj rebase -b @ -d "$1"
  for rule in "${@:2}"; do
    for commit in $(jj log --no-graph --reversed -r 'conflicts() & ::@' -T 'change_id ++ " "'); do
      jj resolve --list -r "$commit" "${rule%=*}" >/dev/null 2>&1 || continue
      jj resolve -r "$commit" "${rule%=*}" --tool settle \
        --config "merge-tools.settle.program='$script_dir/resolve_markers'" \
        --config "merge-tools.settle.merge-args=['\$output', '${rule#*=}']" \
        --config merge-tools.settle.merge-tool-edits-conflict-markers=true \
        --config merge-tools.settle.conflict-marker-style=git
    done
  done
  move_bookmark
}

step_commit() {
  run_with_selection "${@:2}" commit -m "$1"
  move_bookmark
}

step_split() {
  local remainder=$(format_revset "$1")
  shift
  for ((; $# > 4; )); do
    run_with_selection "${@:2:3}" split -r "$remainder" -m "$1"
    shift 4
  done
  jj describe "$remainder" -m "$1"
  move_bookmark
}

step_amend() { run_with_selection "${@:2}" squash --into "$(format_revset "$1")" -u; }
step_uncommit() { run_with_selection "${@:2}" squash --from "$(format_revset "$1")" --into @ -u; }
step_undo() { jj squash --from @- --into @ -u; move_bookmark; }
step_drop() { jj abandon --retain-bookmarks "$(format_revset "$1")"; }
step_discard() { jj restore "$@"; }
step_move() { jj rebase -r "$(format_revset "$1")" -A "$(format_revset "$2")"; move_bookmark; }
step_fixup() { jj squash --from "$(format_revset "$1")" --into "$(format_revset "$2")" -u; }
step_reword() { jj describe "$(format_revset "$1")" -m "$2"; }
step_rebase() { rebase_and_resolve $trunk "$@"; }

step_copy() {
  if [ "$3" = "$branch" ]; then
    jj duplicate "$(format_revset "$1" "$2")" -B @
    move_bookmark
  else
    jj duplicate "$(format_revset "$1" "$2")" -d "$3"
    jj bookmark set "$3" -r "children($3) & subject(exact:\"$1\")"
  fi
}

# jj cannot see commits that are only in Git's reflog, so this copies their files with git.
step_recover() {
  local commit=$(find_reflog_commit "$1")
  local paths=$(git diff --name-only "$commit^" "$commit")
  restore_files "$commit" $paths
  step_commit "$(git log -1 --format=%B "$commit")" "" "" "$paths"
}

step_pull() {
  jj bookmark track "$branch@origin"
  jj git fetch
  rebase_and_resolve "$branch@origin" "$@"
}

step_push() {
  jj bookmark track "$branch@origin"
  jj git push --bookmark "$branch"
}

step_create() { jj bookmark create "$1" -r @-; branch=$1; }
step_rename() { jj bookmark rename "$branch" "$1"; branch=$1; }
step_switch() { jj rebase -r @ -d "$1"; branch=$1; }
step_delete() { jj bookmark delete "$1"; }
