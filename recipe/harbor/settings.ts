import { z } from "zod";
import { InputError } from "../util/errors.ts";

export const kwargsSchema = z.record(z.string(), z.json());
export type Kwargs = z.infer<typeof kwargsSchema>;

export interface HarborSettings {
  /** Harbor's name for a backend: docker, e2b, daytona, modal... */
  environment: string;
  environmentKwargs: Kwargs;
  /** Names of environment variables that Harbor gets besides those of its backend. */
  passEnv: string[];
}

export const DEFAULT_HARBOR_SETTINGS: HarborSettings = { environment: "docker", environmentKwargs: {}, passEnv: [] };

/** Parses `key=value` pairs as Harbor does: a value is JSON, a Python constant, or else a string. */
export function parseKwargs(pairs: readonly string[]): Kwargs {
  return Object.fromEntries(
    pairs.map((pair) => {
      const [, key, value] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
      if (!key || value === undefined) throw new InputError(`expected key=value, got "${pair}"`);
      return [key.trim(), parseKwargValue(value.trim())];
    }),
  );
}

function parseKwargValue(text: string): Kwargs[string] {
  if (text === "None") return null;
  try {
    return JSON.parse(/^(True|False)$/.test(text) ? text.toLowerCase() : text);
  } catch {
    return text;
  }
}
