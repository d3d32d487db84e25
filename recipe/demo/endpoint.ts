import type { Arm } from "../arm/arm.ts";
import { type ScriptedEndpoint, startScriptedModelServer } from "../model/scripted.ts";
import type { Suite } from "../task/task.ts";
import { createScriptedAgentReply } from "./scripted-agent.ts";
import { createScriptedProposerReply, parseProposalAttemptNumber } from "./scripted-proposer.ts";
import { createSolutionFinder } from "./solution-finder.ts";

/** Serves the scripted agent and the scripted proposer on one endpoint, under any model name. */
export function startDemoEndpoint(options: { suite: Suite; arm: Arm | null }): Promise<ScriptedEndpoint> {
  const findSolution = createSolutionFinder(options.suite, options.arm);
  return startScriptedModelServer((request) => {
    // The gateway's health check.
    if (request.messages[0]?.content === "Reply with OK.") return "OK";
    const attempt = parseProposalAttemptNumber(request);
    return attempt ? createScriptedProposerReply(request, attempt) : createScriptedAgentReply(request, findSolution);
  });
}
