import { resolve } from "node:path";
import { z } from "zod";
import { DEFAULT_LIMITS } from "../episode/episode.ts";
import { parseKwargs } from "../harbor/settings.ts";
import { ratesSchema } from "../model/price.ts";
import { APIS } from "../model/registry.ts";
import type { Caps } from "../search/settings.ts";
import { OBJECTIVES } from "../search/step.ts";
import { getSearchStrategy, STRATEGIES } from "../search/strategies/registry.ts";
import type { SettingDefaults } from "../store/rows.ts";
import { DEFAULT_HOLDOUT_FRACTION } from "../task/split.ts";
import { InputError } from "../util/errors.ts";

/** A stored campaign keeps the values that it started with, so a release may change these. */
export const DEFAULTS = {
  seed: "vanilla",
  suite: "vc",
  api: "chat",
  strategy: "race",
  iterations: 4,
  repeats: 2,
  lookahead: 0,
  holdout: DEFAULT_HOLDOUT_FRACTION,
  randomSeed: 0,
  episodeTurns: DEFAULT_LIMITS.turns,
  episodeTokens: DEFAULT_LIMITS.tokens,
  outputBytes: DEFAULT_LIMITS.outputBytes,
} as const satisfies SettingDefaults;

const text = z.string().min(1, "must not be empty");
const path = text.transform((value) => resolve(value));
const positive = z.number("must be a number above 0").positive("must be a number above 0");
/** A timer delay is at most 2^31 ms. */
const seconds = positive.max(2_000_000, "must be at most 2000000");
const kwargs = z.union([z.record(z.string(), z.json()), z.array(z.string()).transform(parseKwargs)]).default({});
const FRACTION_ERROR = "must be a number from 0 to below 1";

function createIntegerSchema(min: number, max = Number.MAX_SAFE_INTEGER) {
  const range = max < Number.MAX_SAFE_INTEGER ? `from ${min} to ${max}` : `of ${min} or more`;
  const error = `must be a whole number ${range}`;
  return z.int(error).min(min, error).max(max, error);
}

function createEnumSchema<const T extends readonly string[]>(names: T) {
  return z.enum(names, `must be one of ${names.join(", ")}`);
}

/**
 * All user settings, under the names of their flags. The keys are a stored and released format, and no
 * value is a secret. An optional setting that is unset follows from the suite, the strategy or DEFAULTS.
 */
export const settingsSchema = z.strictObject({
  suite: text.optional(),
  tasksRoot: path.optional(),
  task: z.array(text).default([]),
  arm: text.optional(),
  guide: path.optional(),
  armBinary: path.optional(),
  seed: text.default(DEFAULTS.seed),

  model: text.optional(),
  baseUrl: text.optional(),
  /** Where a resumed campaign last ran, for when neither `baseUrl` nor `OPENAI_BASE_URL` is set. */
  lastBaseUrl: text.optional(),
  api: createEnumSchema(APIS).default(DEFAULTS.api),
  effort: text.optional(),
  price: ratesSchema.optional(),
  patience: seconds.default(30),
  requestTimeout: seconds.default(900),
  demo: z.boolean().default(false),

  proposerMode: createEnumSchema(["agent", "single-call"]).optional(),
  proposerModel: text.optional(),
  proposerBaseUrl: text.optional(),
  proposerApi: createEnumSchema(APIS).optional(),
  proposerEffort: text.optional(),
  proposerPrice: ratesSchema.optional(),
  proposerCommand: text.optional(),
  /** The directory against which `proposerCommand` resolves a relative script path. */
  proposerDir: path.prefault("."),
  proposerTurns: createIntegerSchema(1, 1000).optional(),
  proposerTimeout: seconds.optional(),
  only: z.array(text).default([]),

  strategy: createEnumSchema(STRATEGIES).default(DEFAULTS.strategy),
  objective: createEnumSchema(OBJECTIVES).optional(),
  iterations: createIntegerSchema(0, 100_000).optional(),
  repeats: createIntegerSchema(1, 1000).default(DEFAULTS.repeats),
  lookahead: createIntegerSchema(0, 16).optional(),
  holdout: z.number(FRACTION_ERROR).min(0, FRACTION_ERROR).lt(1, FRACTION_ERROR).optional(),
  verdictRepeats: createIntegerSchema(0, 1000).optional(),
  randomSeed: createIntegerSchema(0).default(DEFAULTS.randomSeed),
  maxEpisodes: createIntegerSchema(1).optional(),
  maxTokens: createIntegerSchema(1).optional(),
  maxUsd: positive.optional(),

  episodeTimeout: seconds.optional(),
  episodeTurns: createIntegerSchema(1).default(DEFAULTS.episodeTurns),
  episodeTokens: createIntegerSchema(1).default(DEFAULTS.episodeTokens),
  outputBytes: createIntegerSchema(256, 16 * 2 ** 20).default(DEFAULTS.outputBytes),

  sandbox: createEnumSchema(["bubblewrap", "docker"]).optional(),
  runner: createEnumSchema(["lorimer", "harbor"]).optional(),
  environment: text.optional(),
  environmentKwarg: kwargs,
  agentKwarg: kwargs,
  passEnv: z.array(text).default([]),
  directAccess: z.boolean().default(false),
  workers: createIntegerSchema(1, 1000).default(4),
  work: path.prefault(() => process.env.LORIMER_WORK || "work"),
});

export type SettingsInput = z.input<typeof settingsSchema>;
export type Settings = z.output<typeof settingsSchema>;

/** Validates `input`, and fills in `defaults` and values from the environment. */
export function parseSettings(input: object, defaults: SettingDefaults = DEFAULTS): Settings {
  // These defaults depend on other settings, so they are applied where they are used.
  const { suite, arm, objective, iterations, lookahead, holdout, ...unconditionalDefaults } = defaults;
  const parsed = settingsSchema.safeParse({ ...unconditionalDefaults, ...omitUndefined(input) }, { reportInput: true });
  if (!parsed.success) {
    const [issue] = parsed.error.issues as [z.core.$ZodIssue];
    const [name] = issue.path;
    if (name === undefined) throw new InputError(issue.message);
    throw new InputError(`${toFlagName(String(name))} ${issue.message}, got ${JSON.stringify(issue.input)}`);
  }
  const settings = parsed.data;
  if (!settings.demo) return { ...settings, model: settings.model ?? (process.env.LORIMER_MODEL || undefined) };
  const modelSetting = (["model", "baseUrl", "proposerModel", "proposerBaseUrl"] as const).find(
    (name) => settings[name],
  );
  if (modelSetting)
    throw new InputError(`--demo brings its own scripted models, so leave out ${toFlagName(modelSetting)}`);
  return settings;
}

export function omitUndefined<T extends object>(options: T): T {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)) as T;
}

export function getBudgetCaps({ maxEpisodes, maxTokens, maxUsd }: Settings): Caps {
  return { episodes: maxEpisodes ?? null, tokens: maxTokens ?? null, usd: maxUsd ?? null };
}

export function getProposerMode({ proposerMode, strategy }: Settings) {
  return proposerMode ?? getSearchStrategy(strategy).defaults.proposerMode ?? "agent";
}

export function toFlagName(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}
