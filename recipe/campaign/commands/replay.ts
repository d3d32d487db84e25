import { evaluateSubmittedHarness } from "../../search/loop.ts";
import type { SearchPorts } from "../../search/ports.ts";
import type { LoopSettings } from "../../search/settings.ts";
import type { Decision, Sample } from "../../search/step.ts";
import { restoreSearchState, type StrategyName } from "../../search/strategies/registry.ts";
import { computeVerdict } from "../../search/verdict.ts";
import { InputError } from "../../util/errors.ts";
import { type ConfidenceInterval, computeMean } from "../../util/statistics.ts";
import { readScoreFile, type ScoreRow } from "./score-file.ts";

export interface ReplayedDecision extends Omit<Decision, "candidateId"> {
  iteration: number;
  /** The iteration that it was gated against. */
  incumbent: number;
  promoted: boolean;
  mean: number;
  /** 95%, for its difference from the incumbent over all their recorded scores. */
  interval: ConfidenceInterval | null;
  /** How many of its recorded episodes the rule needed. */
  episodes: number;
}

export interface Replay {
  /** Empty when the file has no `history` column. */
  history: string;
  rule: StrategyName;
  baseline: { iteration: number; mean: number };
  decisions: ReplayedDecision[];
  /** The iteration served at the end. */
  served: number;
}

const MAX_SCORES_PER_ITERATION = 20_000;
const NO_COST = { tokens: 0, usd: null };

/** One iteration's scores by task, in the order of their repeats. */
type Scores = Map<string, number[]>;

/**
 * Runs each iteration of a recorded history through the gate of `rule`. The lowest iteration is the
 * baseline, and an incumbent's side of a gate is its own recorded scores.
 */
export async function replayGatesFromScoreFile(path: string, rule: StrategyName): Promise<Replay[]> {
  const histories = Map.groupBy(readScoreFile(path), ({ history }) => history);
  return Promise.all(
    [...histories].map(async ([history, rows]) => {
      const location = history ? `${path}, history ${history}` : path;
      return { history, rule, ...(await replayIterationsThroughGates(groupScoresByIteration(rows, location), rule)) };
    }),
  );
}

async function replayIterationsThroughGates(iterations: Map<string, Scores>, strategy: StrategyName) {
  const [seedId = "", ...ids] = iterations.keys();
  const listRecordedSamples = (harnessId: string) =>
    [...(iterations.get(harnessId) ?? [])].flatMap(([task, scores]) =>
      scores.map((reward, repeat): Sample => {
        return { phase: "rollout", harnessId, task, repeat, reward, ...NO_COST };
      }),
    );
  const computeMeanReward = (id: string) => computeMean(listRecordedSamples(id).map(({ reward }) => reward));
  const ports: SearchPorts = {
    async runEpisode({ harnessId, task, repeat }) {
      const reward = iterations.get(harnessId)?.get(task)?.[repeat];
      return reward === undefined ? null : { reward, ...NO_COST };
    },
    propose: () => Promise.reject(new Error("a replay proposes nothing")),
    commitStep: async () => {},
  };
  const samples = listRecordedSamples(seedId);
  const settings = buildReplaySettings(samples, { seedId, strategy });
  const state = restoreSearchState(settings, [
    { index: 0, proposal: null, samples, setAside: [], decision: null, servedId: seedId },
  ]);
  const decisions: ReplayedDecision[] = [];
  for (const id of ids) {
    const { servedId } = state;
    const proposal = { id, attempt: null, parentId: servedId, hypothesis: "", ...NO_COST };
    const step = await evaluateSubmittedHarness(ports, state, { kind: "candidate", ...proposal });
    if (!step.decision) throw new Error(`the gate of iteration ${id} returned no decision`);
    const { kind, lead, reason } = step.decision;
    decisions.push({
      iteration: Number(id),
      incumbent: Number(servedId),
      promoted: kind === "promote",
      kind,
      lead,
      reason,
      mean: computeMeanReward(id),
      interval: computeDifferenceInterval(listRecordedSamples(servedId), listRecordedSamples(id)),
      episodes: step.samples.filter(({ harnessId }) => harnessId === id).length,
    });
  }
  const baseline = { iteration: Number(seedId), mean: computeMeanReward(seedId) };
  return { baseline, decisions, served: Number(state.servedId) };
}

function computeDifferenceInterval(before: Sample[], after: Sample[]): ConfidenceInterval | null {
  const pairs = before.map((a, index) => ({ task: a.task, family: a.task, a, b: after[index] ?? a }));
  return computeVerdict(pairs)?.interval ?? null;
}

function buildReplaySettings(baseline: Sample[], options: Pick<LoopSettings, "seedId" | "strategy">): LoopSettings {
  const names = [...new Set(baseline.map(({ task }) => task))];
  return {
    ...options,
    tasks: names.map((name) => ({ name, family: name })),
    objective: "reward",
    repeats: baseline.length / names.length,
    iterations: null,
    caps: { episodes: null, tokens: null, usd: null },
    verdictEpisodes: 0,
    lookahead: 0,
  };
}

/** Groups `rows` by iteration, in order. Each must have the same tasks and repeats, because a gate must be complete. */
function groupScoresByIteration(rows: ScoreRow[], location: string): Map<string, Scores> {
  const sorted = rows.toSorted((a, b) => a.iteration - b.iteration || a.repeat - b.repeat);
  const tasks = [...new Set(rows.map(({ task }) => task))].sort();
  const iterations = new Map<string, Scores>();
  let repeats: number | undefined;
  for (const [iteration, iterationRows] of Map.groupBy(sorted, (row) => `${row.iteration}`)) {
    if (iterationRows.length > MAX_SCORES_PER_ITERATION) {
      throw new InputError(
        `${location}: iteration ${iteration} has ${iterationRows.length} scores, and may have at most ${MAX_SCORES_PER_ITERATION}`,
      );
    }
    const byTask = Map.groupBy(iterationRows, ({ task }) => task);
    repeats ??= Math.max(...[...byTask.values()].map(({ length }) => length));
    const scores: Scores = new Map();
    for (const task of tasks) {
      const taskScores = byTask.get(task)?.map(({ score }) => score) ?? [];
      if (taskScores.length !== repeats) {
        throw new InputError(
          `${location}: iteration ${iteration} has ${taskScores.length} scores for task "${task}", but ` +
            `${repeats} were expected. Every iteration must run every task equally often`,
        );
      }
      scores.set(task, taskScores);
    }
    iterations.set(iteration, scores);
  }
  return iterations;
}
