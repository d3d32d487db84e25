import type { Episode } from "../../recipe/episode/episode.ts";
import { createHarness, decodeUtf8Text, type Harness } from "../../recipe/harness/harness.ts";
import { NO_USAGE } from "../../recipe/model/usage.ts";
import type { Draft, Evidence, ProposeRequest } from "../../recipe/proposer/proposer.ts";
import type { EpisodeSpec, Sample, Step } from "../../recipe/search/step.ts";
import type { TaskInfo } from "../../recipe/task/task.ts";

export function createHarnessFixture(files: Record<string, string | Buffer>): Harness {
  return createHarness(new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
}

export function createTaskInfoFixture(name: string, extra: Partial<TaskInfo> = {}): TaskInfo {
  return { name, family: name, hash: name, instruction: `Do ${name}.`, literals: [], ...extra };
}

export function createExecHarnessSource(command: string): string {
  return `export default async function run(context: HarnessContext) {
  await context.exec(${JSON.stringify(command)});
}
`;
}

export const SEED_HARNESS_FIXTURE = createHarnessFixture({
  "harness.ts": createExecHarnessSource("true"),
  "guide/SKILL.md": "Be brief.\n",
});
export const CHILD_HARNESS_FIXTURE = createHarnessFixture({
  "harness.ts": createExecHarnessSource("ls"),
  "guide/SKILL.md": "Be brief.\n",
});

export function createSampleFixture(harness: Harness, task: string, reward: number, extra = {}): Sample {
  const cost = { tokens: 100, usd: null };
  return { phase: "gate", harnessId: harness.id, task, repeat: 0, reward, ...cost, ...extra };
}

export function createStepFixture(index: number, fields: Partial<Step>): Step {
  const empty = { proposal: null, samples: [], setAside: [], decision: null };
  return { index, ...empty, servedId: SEED_HARNESS_FIXTURE.id, ...fields };
}

/** A tied gate, in which the child fixed one task and broke the other, then a rejected attempt. */
export const HISTORY_FIXTURE: Step[] = [
  createStepFixture(0, {
    proposal: {
      kind: "candidate",
      id: CHILD_HARNESS_FIXTURE.id,
      attempt: 1,
      parentId: SEED_HARNESS_FIXTURE.id,
      hypothesis: "Looking first helps.",
      tokens: 0,
      usd: null,
    },
    samples: [
      createSampleFixture(SEED_HARNESS_FIXTURE, "alpha", 0),
      createSampleFixture(CHILD_HARNESS_FIXTURE, "alpha", 1),
      createSampleFixture(SEED_HARNESS_FIXTURE, "beta", 1),
      createSampleFixture(CHILD_HARNESS_FIXTURE, "beta", 0),
    ],
    decision: { candidateId: CHILD_HARNESS_FIXTURE.id, kind: "keep", lead: 0, reason: "It only tied." },
  }),
  createStepFixture(1, {
    proposal: {
      kind: "rejected",
      problem: "invalid",
      reason: "It does not parse.",
      attempt: 2,

      parentId: SEED_HARNESS_FIXTURE.id,
      hypothesis: "Braces are optional.",
      tokens: 0,
      usd: null,
    },
  }),
];

/** A synthetic episode of `turns` commands, each with about 1,000 characters of output. */
export function createEpisodeFixture(stepIndex: number, spec: EpisodeSpec, reward: number, turns = 2): Episode {
  const name = `${spec.task} in step ${stepIndex}`;
  const steps = Array.from({ length: turns }, (_, turn) => ({
    step_id: turn + 1,
    source: "agent" as const,
    message: `Thinking about ${name}.`,
    tool_calls: [{ tool_call_id: "c", function_name: "bash", arguments: { command: "git log" } }],
    observation: { results: [{ content: "a line of a command's output\n".repeat(35) }] },
  }));
  return {
    ...{ reward, failureClass: reward < 1 ? "wrong-order" : null, report: `Report on ${name}.` },
    outcome: "finished",
    error: null,
    usage: NO_USAGE,
    seconds: 1,
    commands: turns,
    trajectory: { schema_version: "ATIF-v1.7", agent: { name: "a", version: "1" }, steps },
  };
}

export function createEvidenceFixture(
  fields: Partial<Evidence> = {},
  harnesses = [SEED_HARNESS_FIXTURE, CHILD_HARNESS_FIXTURE],
): Evidence {
  const history = fields.history ?? HISTORY_FIXTURE;
  return {
    seedId: harnesses[0].id,
    objective: "reward",
    model: "target",
    only: [],
    history,
    arm: { name: "git", policy: "Use git alone." },
    tasks: [createTaskInfoFixture("alpha"), createTaskInfoFixture("beta")],
    harness: async (id) => harnesses.find((harness) => harness.id === id) as Harness,
    episode(index, spec) {
      const sample = history[index].samples.find(
        (candidate) =>
          candidate.harnessId === spec.harnessId && candidate.task === spec.task && candidate.repeat === spec.repeat,
      );
      return createEpisodeFixture(index, spec, sample?.reward ?? Number.NaN);
    },
    ...fields,
  };
}

export function createProposeRequestFixture(evidence = createEvidenceFixture(), fields = {}): ProposeRequest {
  const { signal } = new AbortController();
  return { attempt: 3, parentId: evidence.seedId, evidence, signal, ...fields };
}

/** A campaign of `candidates` gates, each with two repeats of every task for both sides. */
export function createLargeEvidenceFixture(candidates: number, taskCount: number, turns = 2): Evidence {
  const tasks = Array.from({ length: taskCount }, (_, index) => createTaskInfoFixture(`job-${index}`));
  const children = Array.from({ length: candidates }, (_, index) =>
    createHarnessFixture({ "harness.ts": createExecHarnessSource(`echo ${index}`), "guide/SKILL.md": "Be brief.\n" }),
  );
  const history = children.map((child, index) =>
    createStepFixture(index, {
      proposal: {
        kind: "candidate",
        id: child.id,
        attempt: index + 1,
        parentId: SEED_HARNESS_FIXTURE.id,
        hypothesis: "A long-winded idea. ".repeat(30),
        tokens: 0,
        usd: null,
      },
      samples: tasks.flatMap(({ name }, taskIndex) =>
        [0, 1].flatMap((repeat) =>
          [SEED_HARNESS_FIXTURE, child].map((harness) => createSampleFixture(harness, name, taskIndex % 2, { repeat })),
        ),
      ),
      decision: { candidateId: child.id, kind: "keep", lead: 0, reason: "It only tied." },
    }),
  );
  const episode = (index: number, spec: EpisodeSpec) =>
    createEpisodeFixture(index, spec, Number(spec.task.slice(4)) % 2, turns);
  return createEvidenceFixture({ tasks, history, episode }, [SEED_HARNESS_FIXTURE, ...children]);
}

/** Throws with `draft.reason` if the draft failed. */
export function decodeDraftFiles(draft: Draft): Record<string, string> {
  if (draft.kind === "failed") throw new Error(draft.reason);
  return Object.fromEntries([...draft.files].map(([path, bytes]) => [path, decodeUtf8Text(bytes)]));
}
