#!/usr/bin/env bash
# Installs Lorimer as a user would, from a tarball and from a Git URL, and runs the demo from each.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

test_install() {
  local test_dir="$scratch/$1" source=$2
  shift 2
  mkdir -p "$test_dir"/{project,home,tmp}
  cd "$test_dir/project"
  npm install --no-audit --no-fund --loglevel=error "$source"
  HOME="$test_dir/home" TMPDIR="$test_dir/tmp" NODE_DISABLE_COMPILE_CACHE=1 npm_config_cache="$scratch/npm" \
    npx --no-install lorimer --demo --json "$@" >summary.json
  echo 'import { readFileSync } from "node:fs"; import { dryRun } from "lorimer";
    const { scripted, episodes } = JSON.parse(readFileSync("summary.json"));
    const { problems } = await dryRun({ demo: true });
    if (!scripted || !episodes.gate || problems.length) throw new Error("the demo did not run");' |
    node --input-type=module
  local outside
  outside=$(find "$test_dir/home" "$test_dir/tmp" -mindepth 1)
  [ -z "$outside" ] || { echo "The demo wrote outside its directory: $outside" && exit 1; }
}

test_install tarball "$scratch/$(cd "$root" && npm pack --silent --pack-destination "$scratch")"
test_install git "git+file://$root" --task squash --task reorder --iterations 2 --strategy full
echo "The package installs from a tarball and from Git, and its demo runs."
