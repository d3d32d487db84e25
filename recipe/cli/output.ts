import type { CampaignEventListener } from "../campaign/events.ts";
import { sanitizeControlCharacters } from "../util/sanitize.ts";
import type { ReleasedJson } from "./json-formats.ts";

/** The command that invoked the CLI, for the commands that the output suggests. */
export const COMMAND_NAME =
  process.env.LORIMER_COMMAND ?? (process.env.npm_command === "exec" ? "npx lorimer" : "lorimer");

/** `JSON.stringify` does not escape C1 controls or bidirectional controls, which terminals interpret. */
const TERMINAL_CONTROL_PATTERN = /[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** Prints `result` to standard output: as JSON if `asJson`, and otherwise as the sanitized text from `formatText`. */
export function printResultAsJsonOrText<T>(
  asJson: boolean | undefined,
  result: T & ReleasedJson<T>,
  formatText: (result: T) => string,
): void {
  printArmResults<T>(asJson, [result], formatText);
}

/** Like `printResultAsJsonOrText`, for one result per arm. The JSON is an array unless `armCount` is 1. */
export function printArmResults<T>(
  asJson: boolean | undefined,
  results: (T & ReleasedJson<T>)[],
  formatText: (result: T, index: number) => string,
  armCount = results.length,
): void {
  const text = asJson
    ? stringifyTerminalSafeJson(armCount === 1 ? results[0] : results)
    : sanitizeControlCharacters(results.map(formatText).join("\n\n"));
  process.stdout.write(`${text}\n`);
}

export function printToStderr(text: string): void {
  process.stderr.write(`${sanitizeControlCharacters(text)}\n`);
}

/** Calls `run`, and shows the events that it emits on standard error. */
export async function runWithProgress<T>(run: (onEvent: CampaignEventListener) => Promise<T>): Promise<T> {
  const { createProgressDisplay } = await import("../report/terminal/progress-display.ts");
  using display = createProgressDisplay(process.stderr, process.env);
  return await run(display.onEvent);
}

function stringifyTerminalSafeJson(value: unknown): string {
  return JSON.stringify(value, null, 2).replace(
    TERMINAL_CONTROL_PATTERN,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
