# Functions shared by every tool's steps. The steps and their arguments are listed in script.ts.
# $branch is the branch that is checked out.
set -euo pipefail
trunk=main
script_dir=$(mktemp -d)
trap 'rm -rf "$script_dir"' EXIT

# define_script NAME: saves standard input as an executable, because a tool cannot call a shell function.
define_script() {
  { echo '#!/bin/bash'; echo 'set -eu'; cat; } >"$script_dir/$1"
  chmod +x "$script_dir/$1"
}

# sed_in_place SED_ARGUMENTS... FILE: replaces sed -i, whose syntax differs between GNU and BSD.
define_script sed_in_place <<'END'
text=$(sed "$@")
printf '%s\n' "$text" >"${!#}"
END

# filter_patch PATTERN: filters a patch of one hunk down to the changed lines that match.
define_script filter_patch <<'END'
sed -E -e '1,/^@@/b' -e "/$1/b" -e '/^[+]/d; s/^-/ /'
END

# keep_matching_changes OLD NEW PATTERN: rewrites NEW to differ from OLD only in the lines that match.
define_script keep_matching_changes <<'END'
text=$(diff -U9999 "$1" "$2" | "${0%/*}/filter_patch" "$3" | sed '1,/^@@/d; /^-/d; s/^.//')
printf '%s\n' "$text" >"$2"
END

# resolve_markers FILE SIDE: resolves Git-style conflict markers, of which the first side is upstream's.
define_script resolve_markers <<'END'
case $2 in
  upstream) discard='/^=======/,/^>>>>>>>/d;' ;;
  own) discard='/^<<<<<<</,/^=======/d;' ;;
  both) discard='' ;;
esac
"${0%/*}/sed_in_place" '/^|||||||/,/^=======/{/^=======/!d;}' "$1"
"${0%/*}/sed_in_place" -E "$discard /^(<{7}|={7}|>{7})/d" "$1"
[ "$2" != both ] || "${0%/*}/sed_in_place" -E 'N; s/\]\n.*(, "[a-z]+"\])/\1/' "$1"
END

# resolve_conflicted_files PATH=SIDE...: resolves each listed worktree file that has conflict markers.
resolve_conflicted_files() {
  for rule in "$@"; do
    if grep -q '^<<<<<<<' "${rule%=*}"; then "$script_dir/resolve_markers" "${rule%=*}" "${rule#*=}"; fi
  done
}

# find_commit_by_subject SUBJECT LOG_ARGUMENTS...: prints the id of the first listed commit with that subject.
find_commit_by_subject() {
  local id subject
  while read -r id subject; do
    if [ "$subject" = "$1" ]; then echo "$id" && return; fi
  done < <(git log --format='%H %s' "${@:2}" --)
  echo "no commit has the subject $1" >&2
  return 1
}

get_commit_id() { find_commit_by_subject "$1" "refs/heads/${2:-$branch}"; }
find_reflog_commit() { find_commit_by_subject "$1" --walk-reflogs "refs/heads/$branch"; }

# restore_files COMMIT PATH...: overwrites worktree files with their content in COMMIT.
restore_files() {
  for path in "${@:2}"; do
    mkdir -p "$(dirname "$path")"
    git show "$1:$path" >"$path"
  done
}
