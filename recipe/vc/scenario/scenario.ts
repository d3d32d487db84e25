import { TRUNK_BRANCH } from "../../arm/workspace.ts";
import type { ScenarioInstance } from "../instance.ts";
import { buildReferenceScript } from "../reference/script.ts";
import { applyUncommittedChanges, buildGitDirectoryFiles, createRepository } from "../repository/layout.ts";
import { buildExpectedRepositoryState, buildRepositoryState } from "./build-state.ts";
import { ScenarioDraft } from "./draft.ts";
import { computeScenarioInstanceHash, computeScenarioStateHash } from "./instance-hash.ts";
import { buildScenarioInstruction } from "./instruction.ts";
import type { ScenarioOperation } from "./operation.ts";

/** The default export of a file under tasks/. The scenario's name is the file's. */
export interface Scenario {
  /** Held-out scenarios are never shown to the search. */
  readonly side: "search" | "held-out";
  /** Declares the start state on `draft`, and returns the operations that the task asks for, in order. */
  declareOperations(draft: ScenarioDraft): ScenarioOperation[];
}

export function defineScenario(side: Scenario["side"], declareOperations: Scenario["declareOperations"]): Scenario {
  return { side, declareOperations };
}

/** The instance is generated on first use, because most commands use only a few of a suite's instances. */
export function instantiateScenario(
  scenario: Scenario,
  identity: Pick<ScenarioInstance, "name" | "family" | "seed">,
): ScenarioInstance {
  const getGeneratedInstanceData = memoizeResult(() => generateScenarioInstanceData(scenario, identity.seed));
  const getStateHash = memoizeResult(() => computeScenarioStateHash(getGeneratedInstanceData()));
  const getGitDirectoryFiles = memoizeResult(() => buildGitDirectoryFiles(getGeneratedInstanceData().start));
  return {
    ...identity,
    get instruction() {
      return getGeneratedInstanceData().instruction;
    },
    get hash() {
      return getGeneratedInstanceData().hash;
    },
    get stateHash() {
      return getStateHash();
    },
    get literals() {
      return getGeneratedInstanceData().literals;
    },
    get branch() {
      return getGeneratedInstanceData().start.branch;
    },
    get appliedBranches() {
      return this.branch === TRUNK_BRANCH ? [] : [this.branch];
    },
    createRepository: (root) => createRepository(root, getGitDirectoryFiles()),
    applyUncommittedChanges: (root) => applyUncommittedChanges(root, getGeneratedInstanceData().start),
    buildReferenceScript: (tool) =>
      buildReferenceScript(tool, getGeneratedInstanceData().start.branch, getGeneratedInstanceData().steps),
    async grade(root, tools, scratchDir) {
      const { gradeRepository } = await import("../grader/grade.ts");
      return gradeRepository(root, getGeneratedInstanceData(), { tools, scratchDir });
    },
  };
}

function generateScenarioInstanceData(scenario: Scenario, seed: string) {
  const draft = new ScenarioDraft(seed);
  const operations = scenario.declareOperations(draft);
  const start = buildRepositoryState(draft);
  const results = operations.map((operation) => operation(draft));
  const states = { start, expected: buildExpectedRepositoryState(draft, start) };
  const instruction = buildScenarioInstruction(
    results.map((result) => result.instruction),
    states,
  );
  return {
    ...states,
    instruction,
    steps: results.flatMap((result) => result.steps),
    hash: computeScenarioInstanceHash(instruction, states),
    literals: [...draft.generatedNames],
  };
}

function memoizeResult<T>(compute: () => T): () => T {
  let value: T | undefined;
  return () => (value ??= compute());
}
