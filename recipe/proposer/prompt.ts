import { readFileSync } from "node:fs";
import { buildHarnessTypeDeclarations } from "../episode/declarations.ts";
import type { Limits } from "../episode/episode.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import { getLatestServedHarnessId } from "./history-index.ts";
import type { Evidence, ProposeRequest } from "./proposer.ts";

export type ProposerPromptInput = Omit<ProposeRequest, "signal">;

/** Substitutes `values` into `prompts/NAME.md`. Placeholders inside a value are not expanded. */
export function renderPromptTemplate(name: string, values: Record<string, string | number> = {}): string {
  const template = readFileSync(resolvePackagePath("recipe", "proposer", "prompts", `${name}.md`), "utf8");
  return template.replace(/\{\{(\w+)\}\}/g, (placeholder, key: string) => String(values[key] ?? placeholder));
}

/** Renders the objective and rules, which are the same for every proposer. */
export function buildProposerInstructions({ attempt, parentId, evidence }: ProposerPromptInput): string {
  const { arm, model, only, limits } = evidence;
  return renderPromptTemplate("instructions", {
    attempt,
    parentId,
    servedId: getLatestServedHarnessId(evidence),
    model: model ? ` (here \`${model}\`)` : "",
    objective: renderPromptTemplate(`objective-${evidence.objective}`).trim(),
    limits: limits ? renderEpisodeLimits(limits) : "",
    arm: arm
      ? renderPromptTemplate("arm", { name: arm.name, policy: arm.policy }).trim()
      : "Any tool of the task's machine may be used.",
    scope:
      only.length > 0
        ? `Only files that match \`${only.join("` or `")}\` may be changed, added or removed.`
        : "Any file of the harness may be changed, added or removed.",
  });
}

function renderEpisodeLimits({ turns, tokens, timeoutSec }: Limits): string {
  const time = timeoutSec === null ? "its task's timeout" : `${timeoutSec} s`;
  return `\n\n${renderPromptTemplate("limits", { turns, tokens, time }).trim()}`;
}

export const API_DECLARATIONS_FILE = "api.d.ts";

export function getHarnessApiReference(evidence: Evidence): { file: string; text: string } {
  if (evidence.api !== undefined) return { file: "api.md", text: evidence.api };
  return { file: API_DECLARATIONS_FILE, text: buildHarnessTypeDeclarations() };
}
