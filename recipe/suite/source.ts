import type { SplitOptions } from "../task/split.ts";
import type { Suite } from "../task/task.ts";
import { InputError } from "../util/errors.ts";
import { formatTruncatedNameList } from "../util/format.ts";

export interface SuiteOptions extends SplitOptions {
  /** The value of `--suite`. */
  suite: string | null;
  /** The value of `--tasks-root`. */
  tasksRoot: string | null;
  /** Names of tasks or families. Empty selects all. */
  tasks: readonly string[];
}

/** One way to obtain tasks. Every source is loaded at startup, so it imports heavy modules lazily. */
export interface TaskSource {
  /** The `--suite` values to suggest when no source matches. */
  listSuiteNames?(): readonly string[];
  matchesOptions(options: SuiteOptions): boolean;
  /** Applies `options.tasks`. Throws InputError for an unknown or invalid task. */
  createSuite(options: SuiteOptions): Suite | Promise<Suite>;
}

/**
 * Returns the `items` that have one of `requestedNames`, or all of them if it is empty. Throws
 * InputError, naming `origin` and the first name of each item, for a name that no item has.
 */
export function selectTasksByName<T>(
  origin: string,
  items: readonly T[],
  requestedNames: readonly string[],
  getNames: (item: T) => string[],
): readonly T[] {
  if (requestedNames.length === 0) return items;
  const requested = requestedNames.map((name) => name.normalize());
  const itemNames = items.map((item) => getNames(item).map((name) => name.normalize()));
  const unknownName = requested.find((name) => !itemNames.some((names) => names.includes(name)));
  if (unknownName !== undefined) {
    const available = formatTruncatedNameList([...new Set(itemNames.flatMap((names) => names.slice(0, 1)))], 30);
    throw new InputError(
      `unknown task "${unknownName}": ${origin} has ${available}. Use --suite or --tasks-root to select other tasks`,
    );
  }
  return items.filter((_, index) => itemNames[index]?.some((name) => requested.includes(name)));
}
