import { createEpisodeRequests, runEpisodeBatch } from "./batch.ts";
import { createPairedEpisodeSpecs, type StepResults, toScorePairs } from "./pairs.ts";
import type { SearchPorts } from "./ports.ts";
import type { SearchTask } from "./settings.ts";
import { computeVerdict, type Verdict } from "./verdict.ts";

/**
 * Computes the verdict of harness `b` against `a` from paired, interleaved episodes. Returns null if
 * every task was excluded. Rethrows errors of `runEpisode`, since a verdict needs all of its pairs.
 */
export async function runPairedComparison(options: {
  runEpisode: SearchPorts["runEpisode"];
  a: string;
  b: string;
  tasks: readonly SearchTask[];
  repeats: number;
  round: number;
}): Promise<Verdict | null> {
  const { runEpisode, a, b, repeats, round } = options;
  const familyByTask = new Map(options.tasks.map(({ name, family }) => [name, family]));
  const tasks = [...familyByTask.keys()];
  const specs = Array.from({ length: repeats }, (_, repeat) =>
    createPairedEpisodeSpecs({ phase: "verdict", a, b, tasks, repeat }),
  )
    .flat()
    // A harness compared with itself needs distinct episodes on each side.
    .map((spec, index) => (a === b ? { ...spec, repeat: 2 * spec.repeat + (index % 2) } : spec));
  const results: StepResults = { samples: [], setAside: [] };
  await runEpisodeBatch(runEpisode, createEpisodeRequests(specs, { step: round, a, b }), results);
  const pairs = toScorePairs(results, a).map((pair) => ({ ...pair, family: familyByTask.get(pair.task) ?? pair.task }));
  return computeVerdict(pairs, results.setAside);
}
