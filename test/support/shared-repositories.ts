import { afterAll } from "vitest";
import type { VcsTool } from "../../recipe/arm/workspace.ts";
import { createVcScenarioInstance } from "../../recipe/vc/catalog.ts";
import { RepositoryFixture } from "./repository.ts";

/** Creates each `vc` scenario's repository once for a test file. Tests share them, so they should modify only copies. */
export function createSharedRepositories(tool: VcsTool = "git") {
  const fixtures = new Map<string, Promise<RepositoryFixture>>();
  afterAll(async () => {
    for (const fixture of fixtures.values()) (await fixture).remove();
  });
  const getRepository = (scenario: string, isSolved: boolean) =>
    fixtures.getOrInsertComputed(`${scenario} ${isSolved}`, async () => {
      const fixture = await new RepositoryFixture(createVcScenarioInstance("vc", `${scenario}-1`, 0), tool).start();
      return isSolved ? fixture.solve() : fixture;
    });
  return {
    getInitialRepository: (scenario: string) => getRepository(scenario, false),
    getSolvedRepository: (scenario: string) => getRepository(scenario, true),
    /** Runs `script` in a copy of the solved repository of `scenario`, and grades the copy. */
    gradeSolutionAfterScript: async (scenario: string, script: string) =>
      (await getRepository(scenario, true)).gradeCopyAfterScript(script),
  };
}

/**
 * Returns a bash script that recreates the branch's commits, amending commit `commitNumber` (from 1) with the effect
 * of `script`. Every other commit keeps its tree.
 */
export function createAmendCommitScript(commitNumber: number, script: string): string {
  return `
    branch=$(git branch --show-current); parent=$(git rev-parse main); n=0
    git stash -qu; git switch -q --detach
    for commit in $(git rev-list --reverse main..$branch); do
      git read-tree --reset -u $commit; git reset -q --soft $parent
      if [ $((++n)) = ${commitNumber} ]; then ${script}; git add -A; fi
      git commit -q --allow-empty -C $commit; parent=$(git rev-parse HEAD)
    done
    git switch -qC $branch; ! git rev-parse -q --verify refs/stash || git stash pop -q`;
}
