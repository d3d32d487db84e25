import { posix } from "node:path";
import { parse, TomlError } from "smol-toml";
import { z } from "zod";
import { InputError } from "../util/errors.ts";

const MEGABYTES_PER_UNIT = { G: 1024, M: 1, K: 1 / 1024 };
const SIZE_PATTERN = /^\s*(\d+\.?\d*|\.\d+)\s*([GMK])\s*$/i;

/** Harbor coerces "600" to 600. */
const coerceNumericString = <T extends z.ZodType>(schema: T) =>
  z.preprocess((value) => (typeof value === "string" && /^\s*[\d.]+\s*$/.test(value) ? Number(value) : value), schema);
const positiveSchema = coerceNumericString(z.number().positive());
const nonNegativeSchema = coerceNumericString(z.number().nonnegative());
const countSchema = coerceNumericString(z.int().nonnegative());
const argumentSchema = z.string().refine((text) => !text.includes("\0"), "must not contain a NUL byte");
const variablesSchema = z.record(argumentSchema.regex(/^[^=]+$/), argumentSchema).default({});
const userSchema = z.union([z.string(), z.int()], "must be a name or a number").transform(String);
const legacySizeSchema = z.preprocess(
  (value) => (typeof value === "string" ? value : undefined),
  z.string().regex(SIZE_PATTERN, 'must be a size such as "2G" or "512M"').transform(parseSizeToMegabytes).optional(),
);

const networkFields = {
  network_mode: z.enum(["public", "no-network", "allowlist"]).optional(),
  allowed_hosts: z
    .array(
      z
        .string()
        .regex(/^\s*([\w*.-]+|[\da-f]*:[\da-f]*:[\da-f:.]*)(\/\d+)?\s*$/i, "must be a host, with no URL or port"),
    )
    .optional(),
};

const healthcheckSchema = z.object({
  command: z.string(),
  interval_sec: nonNegativeSchema.default(5),
  timeout_sec: positiveSchema.default(30),
  start_period_sec: nonNegativeSchema.default(0),
  start_interval_sec: nonNegativeSchema.default(5),
  retries: countSchema.default(3),
});

const environmentSchema = z
  .object({
    ...networkFields,
    allow_internet: z
      .boolean()
      .transform((isAllowed) => (isAllowed ? "public" : "no-network"))
      .optional(),
    build_timeout_sec: positiveSchema.default(600),
    docker_image: z.string().min(1).optional(),
    workdir: argumentSchema
      .startsWith("/", "must be an absolute path")
      // Normalized, because ".." would escape the sandbox's root directory on the host.
      .transform((path) => posix.resolve(path))
      .optional(),
    skills_dir: z.string().optional(),
    os: z
      .string()
      .toLowerCase()
      .pipe(z.enum(["linux", "windows"]))
      .default("linux"),
    cpus: positiveSchema.optional(),
    memory: legacySizeSchema,
    memory_mb: countSchema.optional(),
    storage: legacySizeSchema,
    storage_mb: countSchema.optional(),
    gpus: countSchema.optional(),
    gpu_types: z.array(z.string()).optional(),
    tpu: z.object({ type: z.string(), topology: z.string() }).optional(),
    mcp_servers: z.array(z.object({ name: z.string() })).default([]),
    env: variablesSchema,
    healthcheck: healthcheckSchema.optional(),
  })
  .superRefine(validateAllowedHosts)
  .superRefine((table, context) => {
    for (const key of ["memory", "storage"] as const) {
      const [legacyValue, value] = [table[key], table[`${key}_mb`]];
      if (legacyValue === undefined || value === undefined || legacyValue === value) continue;
      context.addIssue({ code: "custom", path: [key], message: `must agree with ${key}_mb` });
    }
  })
  .transform(({ allow_internet: legacyNetworkMode, memory, storage, ...table }) => ({
    ...table,
    network_mode: table.network_mode ?? legacyNetworkMode,
    memory_mb: table.memory_mb ?? memory,
    storage_mb: table.storage_mb ?? storage,
  }));

const agentSchema = z
  .object({ ...networkFields, timeout_sec: positiveSchema.optional(), user: userSchema.optional() })
  .superRefine(validateAllowedHosts);

const verifierSchema = z
  .object({
    ...networkFields,
    timeout_sec: positiveSchema.default(600),
    user: userSchema.optional(),
    env: variablesSchema,
    environment_mode: z.enum(["shared", "separate"]).optional(),
    environment: environmentSchema.optional(),
    collect: z
      .array(
        z.object({
          command: z.string(),
          service: z.string().default("main"),
          timeout_sec: positiveSchema.default(60),
          user: userSchema.optional(),
        }),
      )
      .default([]),
  })
  .superRefine(validateAllowedHosts)
  .refine((table) => !(table.environment && table.environment_mode === "shared"), {
    path: ["environment_mode"],
    message: 'must be "separate" when there is a [verifier.environment]',
  });

const pathSchema = z.string().refine((path) => !path.split("/").includes(".."), 'must not contain ".."');
const artifactSchema = z.preprocess(
  (value) => (typeof value === "string" ? { source: value } : value),
  z.object({
    source: pathSchema,
    destination: pathSchema
      .regex(/^(?!\/|manifest\.json\/*$)/, "must be a relative path other than manifest.json")
      .optional(),
  }),
);

/** Harbor's task.toml. Unknown keys are ignored, as Harbor ignores them. */
const configSchema = z.object({
  task: z
    .object({
      name: z
        .string()
        .regex(/^(?!.*\.\.)[a-z\d][\w.-]*\/[a-z\d][\w.-]*$/i, 'must be "org/name", in ASCII letters, digits and ._-'),
    })
    .optional(),
  agent: agentSchema.prefault({}),
  verifier: verifierSchema.prefault({}),
  environment: environmentSchema.prefault({}),
  solution: z.object({ env: variablesSchema }).prefault({}),
  artifacts: z.array(artifactSchema).default([]),
  multi_step_reward_strategy: z.enum(["mean", "final"]).optional(),
  steps: z.array(z.object({ name: pathSchema.min(1), agent: agentSchema.prefault({}) })).default([]),
});

export type TaskConfig = z.infer<typeof configSchema>;
export type HealthcheckConfig = z.infer<typeof healthcheckSchema>;

/** Throws InputError naming `file` and each invalid key. */
export function parseTaskConfig(text: string, file: string): TaskConfig {
  let table: unknown;
  try {
    table = parse(text);
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    throw new InputError(`${file}:${error.line}:${error.column}: ${error.message.trimEnd()}`);
  }
  const parsed = configSchema.safeParse(table, { reportInput: true, error: formatZodIssueMessage });
  if (parsed.success) return parsed.data;
  const lines = parsed.error.issues.map(({ path, message, input, code }) => {
    const line = `${file}: ${path.join(".")} ${message}`;
    if (code === "custom" || input === undefined) return line;
    return `${line}, got ${typeof input === "number" ? input : JSON.stringify(input)?.slice(0, 80)}`;
  });
  throw new InputError(lines.join("\n"));
}

const TYPE_NAMES: Record<string, string> = {
  int: "an integer",
  array: "a list",
  object: "a table",
  record: "a table",
  boolean: "true or false",
};

function formatZodIssueMessage(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is missing";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`}`;
    case "invalid_key":
      return "is not a valid variable name";
    case "invalid_value":
      return `must be one of ${issue.values.join(", ")}`;
    case "too_small":
      if (issue.origin === "string") return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
    default:
      return undefined;
  }
}

function parseSizeToMegabytes(size: string): number {
  const [, amount, unit = "M"] = size.toUpperCase().match(SIZE_PATTERN) ?? [];
  return Math.trunc(Number(amount) * MEGABYTES_PER_UNIT[unit as keyof typeof MEGABYTES_PER_UNIT]);
}

function validateAllowedHosts(
  table: { network_mode?: string; allowed_hosts?: string[] },
  context: z.RefinementCtx,
): void {
  if (!table.allowed_hosts?.length || table.network_mode === "allowlist") return;
  context.addIssue({ code: "custom", path: ["allowed_hosts"], message: 'needs network_mode = "allowlist"' });
}
