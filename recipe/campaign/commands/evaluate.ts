import type { Harness } from "../../harness/harness.ts";
import { runEpisodeBatch } from "../../search/batch.ts";
import { runPairedComparison } from "../../search/paired-comparison.ts";
import type { Verdict } from "../../search/verdict.ts";
import { getEpisodeDirectory } from "../../store/episode-files.ts";
import { getMeasurementsDirectory, withCampaignReader } from "../../store/work-directory.ts";
import { BudgetExceededError, InputError, PauseError } from "../../util/errors.ts";
import { computeMean } from "../../util/statistics.ts";
import { buildCampaignHeader, computeRunId, hashTasks, listRunDirectoriesForId } from "../identity.ts";
import { assertRunCanStart } from "../preflight.ts";
import { type RunConfig, type RunOptions, resolveRunConfig } from "../run-config.ts";
import { Session, type SessionOptions } from "../session.ts";
import type { EvaluatedEpisode, Evaluation } from "./evaluation.ts";

export interface EvaluateOptions extends RunOptions {
  /** A directory, a seed's name, `oracle` or `nop`. */
  harness: string;
  /** Reuses the episodes of the last equal measurement, even a finished one, and runs only the missing ones. */
  reuse?: boolean;
}

/** Scores one harness on all the chosen tasks. An unfinished measurement is continued. */
export async function evaluate({ harness: name, reuse, ...options }: EvaluateOptions): Promise<Evaluation> {
  const config = await resolveRunConfig(options, [name]);
  const [{ id: harnessId }] = config.harnesses as [Harness];
  const { all } = config.suite;
  const { repeats } = config.settings;
  const specs = all.flatMap(({ name: task, family }) =>
    Array.from({ length: repeats }, (_, repeat) => {
      return { family, key: { step: 0, phase: "rollout", harnessId, task, repeat } as const };
    }),
  );
  const plan = await planMeasurementSession(config, "eval", reuse);
  const { dir, header } = plan;
  let episodes: EvaluatedEpisode[] = [];
  let unfinished: Evaluation["unfinished"] = null;
  await runMeasurementSession(plan, specs.length, async ({ scheduler, store }) => {
    const byRepeat = specs.toSorted((a, b) => a.key.repeat - b.key.repeat);
    const requests = byRepeat.map(({ key }) => ({ ...key, partnerId: null }));
    const batch = runEpisodeBatch((request) => scheduler.runEpisode(request), requests, { samples: [], setAside: [] });
    const error = await batch.catch((thrown: Error) => thrown);
    episodes = specs.map(({ key, family }) => {
      const reason = scheduler.excludedTasks.get(key.task) ?? error?.message ?? "the provider kept failing";
      return {
        ...(store.getEpisode(key) ?? { ...key, ...VOID_EPISODE_FIELDS, error: reason }),
        family,
        dir: getEpisodeDirectory(dir, key),
      };
    });
    if (error) throw error;
  }).catch((error) => {
    if (!(error instanceof PauseError || error instanceof BudgetExceededError) || episodes.length === 0) throw error;
    unfinished = { kind: error instanceof BudgetExceededError ? "cap" : "paused", reason: error.message };
  });
  const rewards = episodes.flatMap(({ reward }) => reward ?? []);
  const mean = rewards.length > 0 ? computeMean(rewards) : null;
  const { arm, model, versions, scripted } = header;
  return { dir, harnessId, arm, model, versions, scripted, mean, episodes, unfinished };
}

/** Throws what `evaluate` would throw before its first episode. */
export async function assertEvaluationCanStart({ harness, reuse: _, ...options }: EvaluateOptions): Promise<void> {
  const config = await resolveRunConfig(options, [harness]);
  await assertRunCanStart(config, config.suite.all);
}

const VOID_EPISODE_FIELDS = {
  outcome: "void",
  reward: null,
  failureClass: null,
  calls: 0,
  tokens: 0,
  usd: null,
  seconds: 0,
  commands: 0,
  toolCalls: null,
} as const;

export interface Comparison extends Verdict {
  dir: string;
  a: string;
  b: string;
  scripted: boolean;
}

/** Measures B against A in paired episodes on all the chosen tasks, as a verdict does. */
export async function compare({ a, b, ...options }: RunOptions & { a: string; b: string }): Promise<Comparison> {
  const config = await resolveRunConfig(options, [a, b]);
  const [first, second] = config.harnesses as [Harness, Harness];
  const { all: tasks } = config.suite;
  const { repeats, maxEpisodes = Number.POSITIVE_INFINITY } = config.settings;
  const episodes = 2 * tasks.length * repeats;
  if (episodes > maxEpisodes) {
    throw new InputError(`this comparison takes ${episodes} episodes; raise --max-episodes, or lower --repeats`);
  }
  const plan = await planMeasurementSession(config, "compare");
  const { dir, header } = plan;
  const ids = { a: first.id, b: second.id };
  const verdict = await runMeasurementSession(plan, episodes, ({ scheduler }) =>
    runPairedComparison({ runEpisode: (request) => scheduler.runEpisode(request), ...ids, tasks, repeats, round: 0 }),
  ).catch((error) => {
    throw error instanceof BudgetExceededError ? new PauseError(`${error.message}; raise it to finish`) : error;
  });
  if (!verdict) throw new Error(`no task could be scored; ${dir}/log.jsonl says why`);
  return { ...verdict, dir, ...ids, scripted: header.scripted };
}

/** Continues an unfinished measurement. After a finished one it starts another, unless `reuse` is set. */
async function planMeasurementSession(config: RunConfig, kind: string, reuse = false): Promise<SessionOptions> {
  const { harnesses, suite, settings } = config;
  const identity = { tasks: hashTasks(suite.all), harnesses: harnesses.map(({ id }) => id).join() };
  const header = await buildCampaignHeader(config, identity, suite.all);
  const id = computeRunId(kind, { ...header.identity, ...header.versions });
  const { latestFirst, next } = listRunDirectoriesForId(getMeasurementsDirectory(settings.work), id);
  const [last = next] = latestFirst;
  const state = withCampaignReader(last, (reader) => reader.getCampaignStatus().state);
  const dir = reuse || state !== "finished" ? last : next;
  return { config, dir, header, tasks: suite.all, usesProposerModel: false };
}

async function runMeasurementSession<T>(
  plan: SessionOptions,
  episodesAhead: number,
  measure: (session: Session) => Promise<T>,
): Promise<T> {
  let result: T | undefined;
  await Session.run(plan, async (session) => {
    session.store.setCampaignStatus({ state: "running", reason: "" });
    session.emitStartedEvent({ servedId: plan.header.seedId, candidates: 0, iterations: null, episodesAhead });
    result = await measure(session);
    return { state: "finished", reason: "every episode has run" };
  });
  return result as T;
}
