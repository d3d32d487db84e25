import type { ScriptedReply, ScriptedRequest } from "../model/scripted.ts";
import { getScriptedProposal, type ScriptedProposal } from "./scripted-proposals.ts";

const CODE_PATH = "harness.ts";
const PROMPT_PATH = "system.md";

/** Returns the attempt number in a proposer's request (see proposer/prompts/), or 0 for any other request. */
export function parseProposalAttemptNumber({ messages }: ScriptedRequest): number {
  return Number(/^This is attempt (\d+)\./m.exec(messages[0]?.content ?? "")?.[1] ?? 0);
}

/** Applies the proposal for `attempt` to the suggested parent, through tool calls if `request` offers tools. */
export function createScriptedProposerReply(request: ScriptedRequest, attempt: number): ScriptedReply {
  const createReply = request.tools.length > 0 ? createProposerToolCallReply : createSingleTurnProposalReply;
  return createReply(request, getScriptedProposal(attempt));
}

/** The first turn reads the parent's code and prompt. The second edits one of them and submits. */
function createProposerToolCallReply({ messages }: ScriptedRequest, proposal: ScriptedProposal): ScriptedReply {
  const [code, prompt, editResult] = messages.filter(({ role }) => role === "tool");
  if (!code || !prompt) {
    const paths = [CODE_PATH, PROMPT_PATH];
    return { toolCalls: paths.map((path) => ({ name: "read", arguments: { path: `candidate/${path}` } })) };
  }
  if (editResult) return { text: "I am a scripted model, and have no other idea." };
  const promptText = prompt.content.startsWith("Error:") ? "" : prompt.content;
  const { path, old, replacement } = buildProposalEdit(proposal, code.content, promptText);
  return {
    toolCalls: [
      { name: "edit", arguments: { path: `candidate/${path}`, old, new: replacement } },
      { name: "submit", arguments: { hypothesis: proposal.hypothesis } },
    ],
  };
}

function createSingleTurnProposalReply({ messages }: ScriptedRequest, proposal: ScriptedProposal): ScriptedReply {
  const extractFileFromPrompt = (path: string) =>
    new RegExp(`<file path="${path}">\n(.*?)</file>`, "s").exec(messages[1]?.content ?? "")?.[1] ?? "";
  const { path, old, replacement } = buildProposalEdit(
    proposal,
    extractFileFromPrompt(CODE_PATH),
    extractFileFromPrompt(PROMPT_PATH),
  );
  const edit = `<edit path="${path}"><old>${old}</old><new>${replacement}</new></edit>`;
  return { text: `<hypothesis>${proposal.hypothesis}</hypothesis>\n${edit}` };
}

/** Implements a proposal as one replacement in the parent's `code` or `prompt`. The parent may be a user's harness. */
function buildProposalEdit({ replacements, promptSuffix }: ScriptedProposal, code: string, prompt: string) {
  if (replacements?.every(([old]) => code.includes(old))) {
    const replacement = replacements.reduce((text, [old, next]) => text.replace(old, next), code);
    return { path: CODE_PATH, old: code, replacement };
  }
  const trimmedPrompt = prompt.trim();
  if (trimmedPrompt) {
    return { path: PROMPT_PATH, old: trimmedPrompt, replacement: `${trimmedPrompt}\n\n${promptSuffix}` };
  }
  // Appends to the first `.instruction` expression. `old` starts at the beginning of the file so that it is unique.
  const [old = code, prefix, expression] = /^(.*?)(\b\w+\.instruction\b)/s.exec(code) ?? [];
  const replacement = expression ? `${prefix}(${expression} + ${JSON.stringify(`\n\n${promptSuffix}`)})` : code;
  return { path: CODE_PATH, old, replacement };
}
