import { InvalidArgumentError, Option } from "commander";

/**
 * A flag has no default here, so that `resume` can distinguish the flags that were passed. Defaults and validation are
 * in `settingsSchema`, which the library shares.
 */
export type FlagSpec = readonly [syntax: string, help: string, parse?: (text: string, previous: never) => unknown];

/** Returns non-numeric `text` unchanged, so that `parseSettings` rejects it with the flag's name. */
export const parseNumberFlag = (text: string) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text);
const collectRepeatedFlagValue = (text: string, previous: string[] = []) => [...previous, text];

function parsePriceFlag(text: string) {
  const parts = text.split(",").map(parseNumberFlag);
  if (parts.length < 2 || parts.length > 3 || !parts.every((part) => Number(part) >= 0 && part !== "")) {
    throw new InvalidArgumentError("Expected INPUT,OUTPUT[,CACHED] in dollars per million tokens.");
  }
  const [input, output, cached] = parts;
  return { input, output, cached };
}

export const HOLDOUT_FLAG: FlagSpec = [
  "--holdout <fraction>",
  "fraction of --tasks-root held out for the verdict (0.3; 0 under reef)",
  parseNumberFlag,
];

export const FLAG_GROUPS = {
  Tasks: [
    ["--arm <name>", "tool policy: git, but, jj or open; repeatable (git for vc suites)", collectRepeatedFlagValue],
    ["--suite <name>", "vc, vc-starter, terminal-bench-2 or terminal-bench-2-hard (vc)"],
    ["--tasks-root <dir>", "a directory of Harbor task packages"],
    ["--task <name>", "only this task or scenario; repeatable", collectRepeatedFlagValue],
    ["--guide <dir>", "another guide (skill) for the arm"],
    ["--arm-binary <path>", "the arm's tool, such as a Linux build for Docker on macOS"],
    ["--sandbox <kind>", "bubblewrap or docker (chosen per task)"],
    ["--random-seed <n>", "random seed of the generated tasks and the split (0)", parseNumberFlag],
  ],
  Model: [
    ["--model <name>", "the model that the harness calls ($LORIMER_MODEL)"],
    ["--base-url <url>", "its OpenAI-compatible server ($OPENAI_BASE_URL; key: $OPENAI_API_KEY)"],
    ["--api <api>", "chat or responses (chat)"],
    ["--effort <level>", "reasoning effort, such as low or high"],
    ["--price <in,out[,cached]>", "dollars per million tokens (the provider's list price)", parsePriceFlag],
    ["--patience <seconds>", "retry timeout of a failing model call (30)", parseNumberFlag],
    ["--request-timeout <seconds>", "timeout of one model request (900)", parseNumberFlag],
  ],
  Search: [
    ["--seed <name-or-dir>", "the starting harness (vanilla)"],
    ["--iterations <n>", "candidates to evaluate (4; with only a cap, until the cap)", parseNumberFlag],
    ["--strategy <name>", "race, full or reef (race)"],
    ["--objective <name>", "reward or reward-then-cost (the suite's)"],
    ["--only <glob>", "the files that may change; repeatable", collectRepeatedFlagValue],
    HOLDOUT_FLAG,
    ["--verdict-repeats <n>", "repeats per task in the verdict; 0 turns it off (up to 6)", parseNumberFlag],
    ["--lookahead <n>", "proposals written while a gate runs: faster, for less gain (0)", parseNumberFlag],
  ],
  Proposer: [
    ["--proposer-model <name>", "the proposer's model (the target's)"],
    ["--proposer-base-url <url>", "(the target's; key: $LORIMER_PROPOSER_API_KEY)"],
    ["--proposer-api <api>", "(the target's)"],
    ["--proposer-effort <level>", "(the target's)"],
    ["--proposer-price <in,out[,cached]>", "as --price", parsePriceFlag],
    ["--proposer-mode <mode>", "agent or single-call (agent; single-call under reef)"],
    ["--proposer-turns <n>", "maximum model calls in one attempt of the agent (30)", parseNumberFlag],
    ["--proposer-command <command>", "any coding agent or script as the proposer"],
    ["--proposer-timeout <seconds>", "timeout of one run of that command (1800)", parseNumberFlag],
  ],
  Budget: [
    ["--repeats <n>", "repeats per task (2)", parseNumberFlag],
    ["--max-episodes <n>", "cap on the whole run", parseNumberFlag],
    ["--max-tokens <n>", "cap on the whole run", parseNumberFlag],
    ["--max-usd <dollars>", "cap on the whole run", parseNumberFlag],
  ],
  Limits: [
    ["--episode-timeout <seconds>", "timeout of the agent in one episode (the task's)", parseNumberFlag],
    ["--episode-turns <n>", "maximum model calls in one episode (200)", parseNumberFlag],
    ["--episode-tokens <n>", "maximum tokens in one episode (5000000)", parseNumberFlag],
    ["--output-bytes <n>", "bytes kept of each output stream of a command (262144)", parseNumberFlag],
  ],
  Runner: [
    ["--workers <n>", "concurrent episodes (4)", parseNumberFlag],
    ["--runner <name>", "lorimer or harbor (harbor where a flag or the harness needs it)"],
    ["--environment <name>", "Harbor's back end: docker, e2b, daytona, modal, ... (docker)"],
    ["--environment-kwarg <k=v>", "passed to that back end; repeatable", collectRepeatedFlagValue],
    ["--agent-kwarg <k=v>", "passed to a Python or installed agent; repeatable", collectRepeatedFlagValue],
    ["--pass-env <name>", "an environment variable to pass to Harbor; repeatable", collectRepeatedFlagValue],
    ["--direct-access", "let an installed agent call its provider itself, unmetered"],
  ],
  General: [
    ["--work <dir>", "directory that stores the campaigns ($LORIMER_WORK or ./work)"],
    ["--json", "print the result as JSON"],
  ],
} as const satisfies Record<string, readonly FlagSpec[]>;

export const DEMO_FLAG: FlagSpec = ["--demo", "use the built-in scripted models"];
export const DRY_RUN_FLAG: FlagSpec = [
  "--dry-run",
  "run the preflight checks and print the run's size; calls no model",
];

export function createCommanderOption([syntax, help, parse]: FlagSpec): Option {
  const option = new Option(syntax, help);
  return parse ? option.argParser(parse as (text: string, previous: unknown) => unknown) : option;
}
