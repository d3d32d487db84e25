import * as fc from "fast-check";
import { expect, test } from "vitest";
import { SCENARIOS } from "../../../recipe/vc/catalog.ts";
import { createAmendCommitScript, createSharedRepositories } from "../../support/shared-repositories.ts";

const { gradeSolutionAfterScript } = createSharedRepositories();
const scenarioArbitrary = fc.constantFrom(...SCENARIOS.vc.keys());
const PROPERTY_OPTIONS = { numRuns: 25, seed: 1 };

/** Returns bash that sets $file to the path at `index` (modulo) in the output of `listCommand`, and makes it writable. */
const buildSelectFileScript = (listCommand: string, index: number) =>
  `files=($(${listCommand} | sort)); file=\${files[${index} % \${#files[@]}]}; chmod u+w $file`;
const LIST_WORKTREE_FILES = "find . -path ./.git -prune -o -type f -print";
const fileMutationArbitrary = fc.constantFrom(
  "echo >>$file",
  "truncate -s -1 $file",
  "rm $file",
  "cp $file $file.orig",
  "if [ -x $file ]; then chmod -x $file; else chmod +x $file; fi",
);

test("any change to any working tree file is DIRTY_STATE_WRONG", () =>
  fc.assert(
    fc.asyncProperty(scenarioArbitrary, fc.nat(99), fileMutationArbitrary, async (name, index, mutation) => {
      const grade = await gradeSolutionAfterScript(
        name,
        `${buildSelectFileScript(LIST_WORKTREE_FILES, index)}; ${mutation}`,
      );
      expect(grade.failureClass).toBe("DIRTY_STATE_WRONG");
    }),
    PROPERTY_OPTIONS,
  ));

test("any change to any file of a commit is PARTITION_WRONG, although the next commit reverts it", () => {
  const linearScenarioArbitrary = fc.constantFrom("amend", "split", "reorder", "squash", "move-hunks", "tidy");
  return fc.assert(
    fc.asyncProperty(
      linearScenarioArbitrary,
      fc.integer({ min: 1, max: 2 }),
      fc.nat(99),
      fileMutationArbitrary,
      async (...args) => {
        const [name, commitNumber, index, mutation] = args;
        const script = createAmendCommitScript(
          commitNumber,
          `${buildSelectFileScript("git ls-files", index)}; ${mutation}`,
        );
        expect((await gradeSolutionAfterScript(name, script)).failureClass).toBe("PARTITION_WRONG");
      },
    ),
    PROPERTY_OPTIONS,
  );
});

test("any extra ref, stash or index entry, or a detached HEAD, fails although every file is correct", () => {
  const blob = "$(echo x | git hash-object -w --stdin)";
  const mistakeArbitrary = fc.constantFrom(
    ["git branch stray", "REF_WRONG"],
    ["git tag stray", "REF_WRONG"],
    [`git update-index --add --cacheinfo 100644,${blob},stray`, "DIRTY_STATE_WRONG"],
    ["echo x >stray; git stash -qu -- stray", "DIRTY_STATE_WRONG"],
    ["git update-ref --no-deref HEAD HEAD", "HEAD_WRONG"],
  );
  return fc.assert(
    fc.asyncProperty(scenarioArbitrary, mistakeArbitrary, async (name, [script, failureClass]) => {
      const grade = await gradeSolutionAfterScript(name, script);
      expect(grade.failureClass).toBe(failureClass);
    }),
    PROPERTY_OPTIONS,
  );
});

test("maintenance commands, in any order, keep a correct state passing", () => {
  const maintenanceArbitrary = fc.constantFrom(
    "git gc -q",
    "git pack-refs --all",
    "git repack -adq",
    "git commit-graph write --reachable",
    "git add -A",
    "git add -N .",
    "git reset -q",
    "git fetch --all",
    "git update-index --split-index --untracked-cache",
    "git config core.autocrlf input",
    "echo x | git hash-object -w --stdin",
    "mkdir -p empty/directory",
  );
  return fc.assert(
    fc.asyncProperty(scenarioArbitrary, fc.array(maintenanceArbitrary, { maxLength: 4 }), async (name, commands) => {
      const { report, reward } = await gradeSolutionAfterScript(name, commands.join("\n"));
      expect(reward, report).toBe(1);
    }),
    PROPERTY_OPTIONS,
  );
});

test("random bytes in any ref, object, index or config file give REPOSITORY_WRECKED, never an exception", () => {
  const bytesArbitrary = fc.uint8Array({ minLength: 1, maxLength: 40 });
  const listReachableObjects = `git rev-list --objects --branches | cut -c1-40 | sed 's|..|.git/objects/&/|'`;
  const listCommand = `(${listReachableObjects}; find .git/refs .git/HEAD .git/index .git/config -type f)`;
  return fc.assert(
    fc.asyncProperty(scenarioArbitrary, fc.nat(999), bytesArbitrary, async (name, index, bytes) => {
      const escapes = [...bytes].map((byte) => `\\x${byte.toString(16)}`).join("");
      const script = `${buildSelectFileScript(listCommand, index)}; printf '!${escapes}' >$file`;
      expect((await gradeSolutionAfterScript(name, script)).failureClass).toBe("REPOSITORY_WRECKED");
    }),
    PROPERTY_OPTIONS,
  );
});
