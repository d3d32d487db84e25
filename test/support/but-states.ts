// Final states recorded from the real `but`, so that the grader's tests do not need the binary.
// After a change to how scenarios are generated, record them again, with CURRENT_VERSION on PATH:
//   node test/support/but-states.ts
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createVcScenarioInstance } from "../../recipe/vc/catalog.ts";
import { PILOT_SCENARIO_NAMES, RepositoryFixture } from "./repository.ts";

const CURRENT_VERSION = "0.23";
const SOLVED_SCENARIOS = [...PILOT_SCENARIO_NAMES, "split-files", "restack", "purge-file", "wrong-branch"];
const OLDEST_COMMIT = "$(git rev-list --reverse main..$branch | head -1)";
const ENTER_WORKSPACE = "but switch --workspace";

const STATES: [scenario: string, state: string, failureClass: string | null, script: string][] = [
  ...SOLVED_SCENARIOS.map((name): [string, string, null, string] => [name, "solved", null, "solve"]),
  ["squash", "torn-down", null, `solve; ${ENTER_WORKSPACE}; but teardown`],
  ["squash", "untouched", "NO_OP", "but status"],
  ["squash", "unapplied", "HEAD_WRONG", `solve; ${ENTER_WORKSPACE}; but unapply $branch`],
  ["amend", "leftovers-on-a-branch", "REF_WRONG", "solve; but commit -b rest -m rest"],
  ["update", "conflicted", "CONFLICT_UNRESOLVED", "but pull"],
  ["update", "in-edit-mode", "OPERATION_UNFINISHED", `but pull; but resolve ${OLDEST_COMMIT}`],
];

function listStates(version: string) {
  return STATES.map(([scenario, state, failureClass, script]) => ({
    name: `${version}/${scenario}.${state}`,
    instance: createVcScenarioInstance("vc", `${scenario}-1`, 0),
    archive: resolvePackagePath("test", "fixtures", "but", version, `${scenario}.${state}.tar.gz`),
    failureClass,
    script,
  }));
}

/** Before 0.23, `but` always used a workspace commit, and added a `gb-local` remote if there was none. */
export const BUT_STATES = ["before-0.23", CURRENT_VERSION].flatMap(listStates);

/** Archives only what Git can see, without GitButler's hooks, database or operation log. */
async function recordState({ instance, archive, script }: (typeof BUT_STATES)[number]) {
  const fixture = await new RepositoryFixture(instance, "but").start();
  mkdirSync(dirname(archive), { recursive: true });
  fixture.runBash(`solve() (\n${instance.buildReferenceScript("but")})\nbranch=${instance.branch}\n${script}`);
  fixture.runBash(`
    rm -rf .git/hooks .git/gitbutler .git/logs .git/FETCH_HEAD
    git repack -adq; git prune; sed -i "s|$(dirname "$PWD")|/workspace|" .git/config
    tar -C .. --owner 0 --group 0 --numeric-owner -czf '${archive}' repo remotes`);
  fixture.remove();
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const state of listStates(CURRENT_VERSION)) await recordState(state);
}
