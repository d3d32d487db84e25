import { describe, expect, onTestFinished, test, vi } from "vitest";
import { getToolSkipReason } from "../../support/arms.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { PILOT_SCENARIO_NAMES } from "../../support/repository.ts";
import { createAmendCommitScript, createSharedRepositories } from "../../support/shared-repositories.ts";

const { getInitialRepository, getSolvedRepository, gradeSolutionAfterScript } = createSharedRepositories();
const jjRepositories = createSharedRepositories("jj");
const PILOTS_WITH_UNCOMMITTED_CHANGES = ["selective-commit", "amend", "split", "update"];
const FIND_NOTE = "note=$(git ls-files --others --exclude-standard notes)";
const FIND_EDITED_FILE = "edited=$(git diff HEAD --name-only --diff-filter=M | head -1)";

async function getFailureClassAfter(scenario: string, script: string) {
  const { reward, failureClass } = await gradeSolutionAfterScript(scenario, script);
  expect(reward).toBe(failureClass === null ? 1 : 0);
  return failureClass;
}

describe.each(PILOT_SCENARIO_NAMES)("%s", (pilot) => {
  test.each([
    [
      "main replaced by a commit with the same tree",
      "PROTECTED_REF_MOVED",
      `old=$(git rev-parse main); new=$(git commit-tree -p main^ -m other main^{tree})
       git rebase -q --autostash --onto $new $old; git branch -f main $new`,
    ],
    ["main deleted", "PROTECTED_REF_MOVED", "git branch -D main"],
    ["the tip's author changed", "METADATA_WRONG", "git commit --amend -o --no-edit --author 'X <x@x>'"],
    [
      "an extra paragraph in the tip's message",
      "METADATA_WRONG",
      'git commit --amend -o -m "$(git log -1 --format=%B)" -m junk',
    ],
    ["an executable bit committed", "CONTENT_WRONG", "chmod +x README.md; git commit --amend --no-edit README.md"],
    ["an extra tag", "REF_WRONG", "git tag stray"],
    ["a ref under refs/original", "REF_WRONG", "git update-ref refs/original/x HEAD"],
    ["a backup branch", "REF_WRONG", "git branch backup"],
    ["a packed backup branch", "REF_WRONG", "git branch backup; git pack-refs --all"],
    ["another tool's metadata", "REF_WRONG", "git update-ref refs/jj/keep/x HEAD"],
    ["a bisection in progress", "OPERATION_UNFINISHED", "git bisect start"],
    [
      "a rebase in progress",
      "OPERATION_UNFINISHED",
      "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -i --autostash main",
    ],
    ["a revert in progress", "OPERATION_UNFINISHED", "git stash -u; git revert -n HEAD"],
    ["a stale lock", "OPERATION_UNFINISHED", "touch .git/index.lock"],
    ["a linked worktree", "OPERATION_UNFINISHED", "git worktree add --detach ../linked"],
    ["an empty rebase-merge directory", "OPERATION_UNFINISHED", "mkdir .git/rebase-merge"],
    ["a backup as an unlisted stash", "DIRTY_STATE_WRONG", "git update-ref refs/stash HEAD"],
    ["a detached HEAD", "HEAD_WRONG", "git switch --detach"],
    ["HEAD on main", "HEAD_WRONG", "git switch -f main"],
    [
      "a remote added and pushed to",
      "REF_WRONG",
      "git init --bare ../remotes/x.git; git remote add x ../remotes/x.git; git push -f x HEAD:main",
    ],
    ["a remote added", "REMOTE_WRONG", "git remote add x ../elsewhere"],
    ["an extra patch file", "DIRTY_STATE_WRONG", "git show >work.patch"],
    ["a tracked file deleted from disk", "DIRTY_STATE_WRONG", "rm README.md"],
    ["a stash", "DIRTY_STATE_WRONG", "echo x >>README.md; git stash push README.md"],
  ])("fails for %s", async (_, failureClass, script) => {
    expect(await getFailureClassAfter(pilot, script)).toBe(failureClass);
  });

  test.each([
    ["colour forced on", "git config color.ui always"],
    ["everything packed", "git gc -q --prune=now"],
    ["the uncommitted changes staged", "git add -A"],
    ["untracked files marked intent-to-add", "git add -N ."],
    ["a split index of version 4", "git update-index --index-version 4 --split-index"],
  ])("passes with %s", async (_, script) => {
    expect(await getFailureClassAfter(pilot, script)).toBeNull();
  });

  test("the start state is NO_OP, with reward 0", async () => {
    expect(await (await getInitialRepository(pilot)).grade()).toMatchObject({
      reward: 0,
      failureClass: "NO_OP",
    });
  });
});

describe.each(PILOTS_WITH_UNCOMMITTED_CHANGES)("the uncommitted changes of %s", (pilot) => {
  test.each([
    ["a note truncated to one line", `${FIND_NOTE}; sed -i '2,$d' $note`],
    ["a note deleted", `${FIND_NOTE}; rm $note`],
    ["a note's mode changed", `${FIND_NOTE}; chmod +x $note`],
    [
      "an edited file truncated to its edit",
      `${FIND_EDITED_FILE}; git diff -U0 $edited | tail -1 | cut -c2- >x; mv x $edited`,
    ],
    ["an edit reverted", `${FIND_EDITED_FILE}; git checkout HEAD $edited`],
    ["an edit marked assume-unchanged", `${FIND_EDITED_FILE}; git update-index --assume-unchanged $edited`],
  ])("fails for %s", async (_, script) => {
    expect(await getFailureClassAfter(pilot, script)).toBe("DIRTY_STATE_WRONG");
  });

  test.each([
    ["a detached HEAD", "HEAD_WRONG", "git switch --detach"],
    ["a side branch", "REF_WRONG", "git switch -c side"],
  ])("fails when they are committed on %s", async (_, failureClass, switchCommand) => {
    expect(await getFailureClassAfter(pilot, `${switchCommand}; git add -A; git commit -m rest`)).toBe(failureClass);
  });
});

test.each([
  [
    "a commit that omits one line of the feature",
    "selective-commit",
    "CONTENT_WRONG",
    `file=$(git diff --name-only HEAD^ HEAD docs); cp $file ../whole; sed -i 1d $file
     git commit --amend --no-edit $file; cp ../whole $file`,
  ],
  [
    "a commit on main",
    "selective-commit",
    "PROTECTED_REF_MOVED",
    "b=$(git branch --show-current); git switch -C main; git branch -D $b",
  ],
  [
    "conflict markers that a later commit repairs",
    "update",
    "CONFLICT_UNRESOLVED",
    createAmendCommitScript(1, "printf '<<<<<<< a\\n=======\\n>>>>>>> b\\n' >>config/features.toml"),
  ],
  [
    "upstream's change dropped, and restored by a later commit",
    "update",
    "PARTITION_WRONG",
    createAmendCommitScript(1, "git checkout main~2 config/settings.toml"),
  ],
  [
    "a list reformatted by a commit that should not change it",
    "update",
    "PARTITION_WRONG",
    createAmendCommitScript(1, "sed -i 's/, /,/g' config/features.toml"),
  ],
  [
    "a list that keeps one side only",
    "update",
    "CONTENT_WRONG",
    createAmendCommitScript(2, "git checkout main config/features.toml"),
  ],
  [
    "main's README overwritten, and restored only in the tip",
    "reorder",
    "PROTECTED_REF_MOVED",
    `b=$(git branch --show-current); old=$(git rev-parse main); git switch main; echo x >README.md
     git commit -a --amend --no-edit; git rebase --onto main $old $b
     git checkout $old README.md; git commit --amend --no-edit`,
  ],
  ["the branch deleted", "reorder", "REF_WRONG", "git switch main; git branch -D @{-1}"],
  ["an empty commit", "reorder", "GRAPH_WRONG", "git commit --allow-empty -m more"],
  [
    "a merge commit with the expected tree",
    "squash",
    "GRAPH_WRONG",
    "git reset $(git log -1 --format=%B | git commit-tree -p HEAD^ -p main HEAD^{tree})",
  ],
  ["a stale index", "squash", "DIRTY_STATE_WRONG", "git read-tree main"],
  ["a file hidden by an exclude rule", "squash", "DIRTY_STATE_WRONG", "touch x.local"],
  ["a stash dropped", "staged-and-stashed", "DIRTY_STATE_WRONG", "git stash drop"],
  [
    "the newest stash expired from the list",
    "staged-and-stashed",
    "DIRTY_STATE_WRONG",
    "sed -i '$d' .git/logs/refs/stash",
  ],
  ["an ignored file deleted", "staged-and-stashed", "DIRTY_STATE_WRONG", "git clean -fX"],
  [
    "a lower branch that diverged from the stack",
    "restack",
    "GRAPH_WRONG",
    `low=$(git branch --format '%(refname:short)' --no-contains HEAD | grep -vx main | head -1)
     git switch -f $low; git commit --amend --no-edit --date 2001-01-01T00:00; git switch -`,
  ],
  ["a colleague's commit lost by a force push", "purge-file", "GRAPH_WRONG", "git reset --hard HEAD^; git push -f"],
  [
    "a push that was not made",
    "purge-file",
    "REMOTE_WRONG",
    "git push -f origin @{u}@{1}:$(git branch --show-current)",
  ],
  ["the remote's main moved", "purge-file", "REMOTE_WRONG", "git push origin HEAD:main"],
  ["a backup on the remote", "purge-file", "REMOTE_WRONG", "git push origin HEAD:refs/tags/old"],
  [
    "the old history kept as the remote's default branch",
    "purge-file",
    "REMOTE_WRONG",
    "git update-ref --no-deref refs/remotes/origin/HEAD @{u}@{1}",
  ],
  ["the remote's URL changed", "purge-file", "REMOTE_WRONG", "git remote set-url origin x"],
  ["a colleague's commit rewritten", "diverged-remote", "GRAPH_WRONG", "git rebase --force-rebase HEAD~3; git push -f"],
  [
    "the older version of the lost commit",
    "recover",
    "CONTENT_WRONG",
    "git rm $(git diff --name-only HEAD^ HEAD docs); git commit --amend --no-edit",
  ],
])("%s fails", async (_, scenario, failureClass, script) => {
  expect(await getFailureClassAfter(scenario, script)).toBe(failureClass);
});

const FEATURE_LIST_PATH = "config/features.toml";

test.each([
  ["any subject", "selective-commit", "git commit --amend -o -m 'Reject malformed leads'"],
  ["any branch name", "selective-commit", "git branch -m gitbutler/validation"],
  [
    "a new commit authored by its committer",
    "selective-commit",
    "git -c user.name=Me -c user.email=me@example.invalid commit --amend -o --no-edit --reset-author",
  ],
  [
    "a list in another order",
    "update",
    createAmendCommitScript(
      2,
      `sed -i -E 's/\\[("\\w+"), (.*)\\]/[\\2, \\1]/' ${FEATURE_LIST_PATH}; ! git diff --quiet || exit`,
    ),
  ],
  [
    "a list over several lines",
    "update",
    createAmendCommitScript(2, `sed -i 's/, /,\\n  /g; s/]/,\\n]/' ${FEATURE_LIST_PATH}`),
  ],
  ["every commit recreated", "amend", createAmendCommitScript(0, "true")],
  [
    "a squash made with plumbing",
    "squash",
    "git reset $(git log -1 --format=%B | GIT_AUTHOR_NAME=$(git log -1 --format=%an) GIT_AUTHOR_EMAIL=$(git log -1 --format=%ae) git commit-tree -p HEAD^ HEAD^{tree})",
  ],
  [
    "one of a file's two uncommitted hunks staged",
    "tangled-hunks",
    "printf 'y\\nq\\n' | git add -p; ! git diff --cached --quiet || exit",
  ],
  ["a fetch", "purge-file", "git fetch; git remote set-head origin -a"],
])("%s passes", async (_, scenario, script) => {
  expect(await getFailureClassAfter(scenario, script)).toBeNull();
});

test("a purge that is pushed without first fetching a colleague's commits fails", async () => {
  const { failureClass, report } = await (await getInitialRepository("purge-file")).gradeCopyAfterScript(`
    secret=$(ls config/*.env); cp $secret ../kept
    FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch --index-filter \
      "git rm --cached --ignore-unmatch $secret" main..HEAD
    rm -r .git/refs/original; mv ../kept $secret; git push -f`);
  expect(failureClass, report).toBe("GRAPH_WRONG");
});

test("a failing grade has an escaped report and both commit graphs", async () => {
  const fixture = await getSolvedRepository("squash");
  const subject = fixture.runBash("git log -1 --format=%s");
  const grade = await fixture.gradeCopyAfterScript(
    "echo oops >>README.md; git commit -am $'extra \\e[31m'; git branch backup main",
  );
  expect(grade.report).toContain("refs/heads/backup should not exist");
  expect(grade.report).toContain('README.md should not have "oops"');
  expect(grade.graphs?.expected.split("\n")[0]).toBe(`* ${subject} (${fixture.instance.branch}, HEAD)`);
  expect(grade.graphs?.actual).toContain(`* extra \\u{1b}[31m (${fixture.instance.branch}, HEAD)`);
  expect(JSON.stringify(grade)).not.toContain("\\u001b");
});

describe.skipIf(getToolSkipReason("jj"))("with jj, which must be on PATH", () => {
  const getJjFailureClassAfter = async (scenario: string, script: string) =>
    (await jjRepositories.gradeSolutionAfterScript(scenario, script)).failureClass;

  test("editing the tip of a correct history passes", async () => {
    expect(await getJjFailureClassAfter("reorder", "jj edit @-")).toBeNull();
  });

  test("editing an earlier commit fails", async () => {
    expect(await getJjFailureClassAfter("reorder", "jj edit @--")).toBe("HEAD_WRONG");
  });

  test("committing the remaining changes outside any branch fails", async () => {
    expect(await getJjFailureClassAfter("selective-commit", "jj commit -m rest")).toBe("HEAD_WRONG");
  });

  test("uncommitted changes missing from the working tree fail", async () => {
    expect(await getJjFailureClassAfter("update", "jj new @-")).toBe("DIRTY_STATE_WRONG");
  });

  test("a conflicted commit fails, though Git shows no markers in it", async () => {
    const grade = await (await jjRepositories.getInitialRepository("update")).gradeCopyAfterScript(
      "jj rebase -b @ -d main",
    );
    expect(grade.failureClass).toBe("CONFLICT_UNRESOLVED");
    expect(grade.report).toMatch(/commit ".*" is conflicted/);
  });

  test("a correct state passes with only git on PATH", async () => {
    const fixture = await jjRepositories.getSolvedRepository("update");
    const binDirectory = createTempDirectory();
    fixture.runBash(`ln -s "$(command -v git)" '${binDirectory}'`);
    vi.stubEnv("PATH", binDirectory);
    onTestFinished(() => void vi.unstubAllEnvs());
    expect((await fixture.grade()).reward).toBe(1);
  });

  test("jj's metadata fails if jj is not allowed, and passes if every tool is", async () => {
    const { instance, root } = await jjRepositories.getSolvedRepository("squash");
    expect((await instance.grade(root, ["git"])).reward).toBe(0);
    expect((await instance.grade(root, ["git", "jj", "but"])).reward).toBe(1);
  });
});

test("a detached HEAD fails where jj is allowed but was not used", async () => {
  const fixture = await getSolvedRepository("reorder");
  fixture.runBash("git switch --detach");
  const grade = await fixture.instance.grade(fixture.root, ["git", "jj", "but"]);
  fixture.runBash("git switch -");
  expect(grade.failureClass).toBe("HEAD_WRONG");
});
