import { computeHash } from "../util/hash.ts";
import type { TaskInfo } from "./task.ts";

export const DEFAULT_HOLDOUT_FRACTION = 0.3;

export interface SplitOptions {
  /** The fraction of families to hold out, or null for the default. */
  holdout: number | null;
  randomSeed: number;
}

/**
 * Holds out whole families, rounding down and always leaving one to search. Family names and
 * `randomSeed` decide which, so the order of `tasks` does not matter.
 */
export function splitSearchAndHeldOutTasks<T extends Pick<TaskInfo, "family">>(
  tasks: readonly T[],
  { holdout, randomSeed }: SplitOptions,
): { search: T[]; heldOut: T[] } {
  const shuffledFamilies = [...new Set(tasks.map((task) => task.family))]
    .map((family) => ({ family, sortKey: computeHash([String(randomSeed), family]) }))
    .sort((a, b) => (a.sortKey < b.sortKey ? -1 : 1))
    .map(({ family }) => family);
  // In floating point, 0.29 * 100 is slightly less than 29.
  const heldOutCount = Math.floor(shuffledFamilies.length * (holdout ?? DEFAULT_HOLDOUT_FRACTION) + 1e-9);
  const heldOutFamilies = new Set(shuffledFamilies.slice(0, Math.min(heldOutCount, shuffledFamilies.length - 1)));
  return {
    search: tasks.filter((task) => !heldOutFamilies.has(task.family)),
    heldOut: tasks.filter((task) => heldOutFamilies.has(task.family)),
  };
}
