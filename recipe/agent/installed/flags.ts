import type { z } from "zod";
import type { Kwargs } from "../../harbor/settings.ts";
import { decodeUtf8Text, type Files } from "../../harness/harness.ts";
import { getErrorMessage, InputError } from "../../util/errors.ts";
import type { AgentFlags, InstalledAgentSpec } from "./agent.ts";

/** Merges the harness's flags and `kwargs`, which override them. Throws InputError, naming an invalid flag. */
export function resolveAgentFlags(spec: InstalledAgentSpec, files: Files, kwargs: Kwargs): AgentFlags {
  const entryFile = `${spec.name}.json`;
  let harnessFlags: unknown;
  try {
    harnessFlags = JSON.parse(decodeUtf8Text(files.get(entryFile) ?? Buffer.alloc(0)));
  } catch (error) {
    throw new InputError(`${entryFile}: ${getErrorMessage(error)}`);
  }
  return {
    ...parseAgentFlags(spec.evolvedFlags, harnessFlags, entryFile),
    ...parseAgentFlags(spec.userFlags, kwargs, "--agent-kwarg"),
  };
}

function parseAgentFlags(schema: z.ZodObject, flags: unknown, source: string): AgentFlags {
  const { data, error } = schema.safeParse(flags);
  if (!error) return data;
  const problems = error.issues.map(({ path, message }) => [...path, message].join(": "));
  const knownFlags = Object.keys(schema.shape).join(", ");
  throw new InputError(`${source}: ${problems.join("; ")}. The flags are ${knownFlags}`);
}
