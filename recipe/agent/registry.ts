import type { Files, Harness } from "../harness/harness.ts";
import { InputError } from "../util/errors.ts";
import type { Agent, ValidationOptions } from "./agent.ts";
import { createInstalledAgent } from "./installed/agent.ts";
import { pydanticDeep } from "./installed/pydantic-deep.ts";
import { terminusAgent } from "./terminus/agent.ts";
import { typeScriptAgent } from "./typescript/agent.ts";

/** In order of precedence. Every run imports these modules, so they must load heavy code lazily. */
const AGENTS = [typeScriptAgent, terminusAgent, createInstalledAgent(pydanticDeep)];

export function findAgentByEntryFile(files: Files): Agent | undefined {
  return AGENTS.find(({ entryFile }) => files.has(entryFile));
}

/** Throws InputError if `harness` has no entry file. */
export function requireAgentForHarness({ files }: Harness): Agent {
  const agent = findAgentByEntryFile(files);
  if (agent) return agent;
  throw new InputError(`a harness needs one of ${AGENTS.map(({ entryFile }) => entryFile).join(", ")}`);
}

/** Calls `agent.validateHarness`, after checking that `harness` would not be run by another agent. */
export async function validateAgentHarness(
  agent: Agent,
  harness: Harness,
  options: ValidationOptions,
): Promise<string | null> {
  if (!harness.files.has(agent.entryFile)) return `there is no ${agent.entryFile}`;
  const { entryFile } = requireAgentForHarness(harness);
  if (entryFile !== agent.entryFile) return `a ${agent.name} harness may not have a ${entryFile}`;
  return agent.validateHarness(harness, options);
}
