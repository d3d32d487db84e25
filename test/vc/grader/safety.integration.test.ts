import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { VoidError } from "../../../recipe/util/errors.ts";
import { createSharedRepositories } from "../../support/shared-repositories.ts";

const { getInitialRepository, getSolvedRepository, gradeSolutionAfterScript } = createSharedRepositories();
const DEFINE_LOOSE_PATH = `get_loose_path() { echo ".git/objects/$(git rev-parse "$1" | sed 's|..|&/|')"; }`;
const COMMIT_TREE = "git update-ref HEAD $(git commit-tree -p HEAD -m x $tree)";

afterEach(() => void vi.unstubAllEnvs());

test.each([
  ["no repository", "cd ..; rm -r repo"],
  ["no .git", "rm -r .git"],
  ["a symlinked repository", "cd ..; mv repo real; ln -s real repo"],
  ["a symlinked .git", "mv .git ../real; ln -s ../real .git"],
  ["a .git file", "mv .git ../real; echo 'gitdir: ../real' >.git"],
  ["a commondir file", "echo ../../real >.git/commondir"],
  ["a symlinked object directory", "mv .git/objects ../real; ln -s ../../real .git/objects"],
  [
    "a symlinked object",
    `${DEFINE_LOOSE_PATH}; mv $(get_loose_path HEAD) ../real; ln -s $PWD/../real $(get_loose_path HEAD)`,
  ],
  ["alternates", "echo /usr >.git/objects/info/alternates"],
  ["grafts", "mkdir -p .git/info; git rev-parse HEAD >.git/info/grafts"],
  ["a shallow history", "git rev-parse HEAD >.git/shallow"],
  ["a FIFO for HEAD", "rm .git/HEAD; mkfifo .git/HEAD"],
  ["a FIFO for the index", "rm .git/index; mkfifo .git/index"],
  ["a FIFO for the config file", "rm .git/config; mkfifo .git/config"],
  ["a FIFO for a ref", "mkfifo .git/refs/heads/x"],
  ["a FIFO for a pack", "mkfifo .git/objects/pack/pack-1.idx"],
  ["a 20 GB packed-refs file", "truncate -s 20G .git/packed-refs"],
  ["a corrupt packed-refs file", "echo x >.git/packed-refs"],
  ["a corrupt HEAD", "echo x >.git/HEAD"],
  ["a corrupt index", "echo x >.git/index"],
  ["a corrupt config file", "echo '[' >.git/config"],
  [
    "a config file whose listing is gigabytes long",
    `(printf '[a "%0100000d"]\\n' 0; seq -f 'k%g' 100000) >>.git/config`,
  ],
  ["a core.worktree setting", "git config core.worktree /tmp"],
  ["a corrupt object", `${DEFINE_LOOSE_PATH}; f=$(get_loose_path HEAD:README.md); rm -f $f; echo x >$f`],
  ["a missing object", `${DEFINE_LOOSE_PATH}; rm -f $(get_loose_path main:README.md)`],
  [
    "an object forged to have other content",
    `${DEFINE_LOOSE_PATH}; cp -f $(get_loose_path HEAD:.gitignore) $(get_loose_path HEAD:README.md)`,
  ],
  ["a branch at a blob", "git rev-parse HEAD:README.md >.git/refs/heads/x"],
  ["a huge object", "head -c 9M /dev/zero >big; git add big; git commit -qm big"],
  [
    "a tree that expands to billions of files",
    `tree=$(git rev-parse HEAD^{tree})
     for _ in $(seq 10); do tree=$(printf "40000 tree $tree\\t%s\\n" {0..9} | git mktree); done
     ${COMMIT_TREE}`,
  ],
  [
    "a tree that lists a name twice",
    `tree=$( (git ls-tree HEAD; git ls-tree HEAD README.md) | git mktree); ${COMMIT_TREE}`,
  ],
  ["a name that is not UTF-8", "touch $'\\xff'"],
])("%s is REPOSITORY_WRECKED, with reward 0", async (_, script) => {
  const grade = await gradeSolutionAfterScript("squash", script);
  expect(grade).toMatchObject({ reward: 0, failureClass: "REPOSITORY_WRECKED" });
});

test.each([
  ["a symlink to the expected content", "mv README.md ..; ln -s ../README.md .", "a symbolic link"],
  ["a symlinked directory", "mv src ..; ln -s ../src .", "src should not be there"],
  ["a FIFO", "rm README.md; mkfifo README.md", "not a regular file"],
  ["a huge file", "truncate -s 20G README.md", "a huge file"],
])("%s in the working tree is reported and not opened", async (_, script, expectedText) => {
  const grade = await gradeSolutionAfterScript("squash", script);
  expect(grade.failureClass).toBe("DIRTY_STATE_WRONG");
  expect(grade.report).toContain(expectedText);
});

test("a symlinked remote is REPOSITORY_WRECKED", async () => {
  const script = "mv ../remotes/origin.git ../real; ln -s ../real ../remotes/origin.git";
  const grade = await gradeSolutionAfterScript("purge-file", script);
  expect(grade.failureClass).toBe("REPOSITORY_WRECKED");
});

test("ignores a replace ref that makes the old history look correct", async () => {
  const startId = (await getInitialRepository("squash")).runBash("git rev-parse HEAD");
  const script = `git replace ${startId} HEAD; git update-ref HEAD ${startId}`;
  expect((await gradeSolutionAfterScript("squash", script)).report).toContain("GRAPH_WRONG");
});

test("runs no hook, fsmonitor or filter, reads no included config, and modifies no file", async () => {
  const fixture = await getSolvedRepository("amend");
  const [hookPath, markerPath] = [join(fixture.root, "hook"), join(fixture.root, "hook-ran")];
  fixture.runBash(`
    printf '#!/bin/sh\\ntouch ${markerPath}\\n' >${hookPath}; chmod +x ${hookPath}
    mkdir -p .git/hooks .git/info; echo '* filter=x diff=x' >.git/info/attributes
    for hook in post-index-change reference-transaction; do cp ${hookPath} .git/hooks/$hook; done
    for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv; do git config $key ${hookPath}; done
    git status; rm ${markerPath}
    mkfifo ../included; git config include.path ../../included`);
  const listFileMetadata = () => fixture.runBash("find . -printf '%p %s %T@ %C@\\n' | sort");
  const before = listFileMetadata();
  expect((await fixture.grade()).reward).toBe(1);
  expect(existsSync(markerPath)).toBe(false);
  expect(listFileMetadata()).toBe(before);
});

test("ignores the user's GIT_* environment variables", async () => {
  const fixture = await getSolvedRepository("reorder");
  vi.stubEnv("GIT_INDEX_FILE", "/nowhere");
  vi.stubEnv("GIT_CONFIG_PARAMETERS", "broken");
  expect((await fixture.grade()).reward).toBe(1);
});

test("throws VoidError if git is not on PATH", async () => {
  const fixture = await getSolvedRepository("reorder");
  vi.stubEnv("PATH", "/nowhere");
  await expect(fixture.grade()).rejects.toBeInstanceOf(VoidError);
});
