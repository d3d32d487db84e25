import { PROPOSER_API_KEY_VARIABLE } from "../model/endpoint.ts";
import { PROVIDERS } from "../model/registry.ts";
import { InputError } from "../util/errors.ts";

const TEMPLATE_PATTERN = /^\$\{([^}:]+)(?::-(.*))?\}$/;
/** Only the gateway may have these. */
const MODEL_KEY_VARIABLES = [...PROVIDERS.map(({ apiKeyVariable }) => apiKeyVariable), PROPOSER_API_KEY_VARIABLE];
/** Shorter values are placeholders for servers that need no key. */
const MIN_KEY_LENGTH = 8;

/**
 * Expands `${VAR}` and `${VAR:-default}` from `hostEnv`, where LORIMER_TASK_VAR takes precedence over VAR.
 * A variable that contains a model key counts as unset, even for a verifier, which runs the agent's code.
 * Throws InputError, prefixed with `location`, for a variable that has no value.
 */
export function expandEnvVariables(
  table: Record<string, string>,
  location: string,
  hostEnv: NodeJS.ProcessEnv = process.env,
): Record<string, string> {
  const modelKeys = MODEL_KEY_VARIABLES.flatMap((name) => hostEnv[name]?.trim() ?? []);
  const expandEnvVariableTemplate = (key: string, template: string) => {
    const [, name, fallback] = template.match(TEMPLATE_PATTERN) ?? [];
    if (name === undefined) return template;
    const isModelKey =
      MODEL_KEY_VARIABLES.includes(name) ||
      modelKeys.some((secret) => secret.length >= MIN_KEY_LENGTH && hostEnv[name]?.includes(secret));
    const value = hostEnv[`LORIMER_TASK_${name}`] ?? (isModelKey ? undefined : hostEnv[name]) ?? fallback;
    if (value !== undefined) return value;
    const cause = isModelKey
      ? `a model key, which is never passed to a task; set LORIMER_TASK_${name} to a key for the task`
      : "which is not set; export it";
    throw new InputError(`${location}.${key} needs ${name}, ${cause}`);
  };
  return Object.fromEntries(Object.entries(table).map(([key, value]) => [key, expandEnvVariableTemplate(key, value)]));
}
