import type { RunOptions } from "../campaign/run-config.ts";
import { InputError } from "../util/errors.ts";

/** A command's parsed flags: the library's options, a repeatable `--arm`, `--json`, and its `Extra` flags. */
export type CommandFlags<Extra = unknown> = Omit<RunOptions, "arm"> & {
  arm?: string[];
  json?: boolean;
  signal: AbortSignal;
} & Extra;

/** Returns the distinct `--arm` values. Without the flag, returns `[undefined]`, which selects the default. */
export function listDistinctArmFlagValues(arms: string[] | undefined): (string | undefined)[] {
  return arms ? [...new Set(arms)] : [undefined];
}

export function getSingleArmFlagValue(arms: string[] | undefined): string | undefined {
  const [arm, ...others] = listDistinctArmFlagValues(arms);
  if (others.length > 0) throw new InputError(`this command takes one --arm, got ${arms?.join(", ")}`);
  return arm;
}
