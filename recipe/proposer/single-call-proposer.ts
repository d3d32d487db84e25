import type { ChatReply, Message } from "../model/chat.ts";
import { addUsage, NO_USAGE } from "../model/usage.ts";
import { InputError } from "../util/errors.ts";
import { joinParagraphs } from "../util/markdown.ts";
import { buildEvidencePrompt } from "./evidence-prompt.ts";
import { isKnownHarness } from "./history-index.ts";
import { buildProposerInstructions, renderPromptTemplate } from "./prompt.ts";
import { createFailedDraft, type Draft, type DraftFailure, type ProposeRequest, type Proposer } from "./proposer.ts";
import type { ChatGateway } from "./reply-replay.ts";
import { parseSingleCallReply } from "./single-call-reply.ts";

/** In characters. A token is about four. */
const MAX_EVIDENCE_LENGTH = 100_000;
const MIN_EVIDENCE_LENGTH = 2000;

/** A proposer that needs no tools: one request with the evidence, one reply with the new files. */
export function createSingleCallProposer({ gateway }: { gateway: ChatGateway }): Proposer {
  return async (request) => {
    const { parentId, signal } = request;
    const systemPrompt = joinParagraphs(
      buildProposerInstructions(request),
      renderPromptTemplate("single-call", { parentId }),
    );
    let usage = NO_USAGE;
    for (let budget = MAX_EVIDENCE_LENGTH; ;) {
      const evidencePrompt = await buildEvidencePrompt(request, budget);
      const messages: Message[] = [
        { role: "system", content: systemPrompt },
        { role: "user", content: evidencePrompt },
      ];
      const reply = await gateway.chat({ messages }, { signal });
      const wasReduced = budget < MAX_EVIDENCE_LENGTH;
      budget = Math.floor(evidencePrompt.length / 2);
      if (reply.kind === "rejected") {
        if (reply.problem === "context-overflow" && budget >= MIN_EVIDENCE_LENGTH) continue;
        const reason = `the proposer's endpoint refused the request: ${reply.reason}`;
        return createFailedDraft({ parentId, hypothesis: "", usage }, "invalid", reason);
      }
      usage = addUsage(usage, reply.usage);
      // A prompt that nearly fills a small context window truncates the reply, so retry once at half the length.
      const shouldRetry = wasReduced && reply.finishReason === "length" && usage.calls === 1;
      if (!shouldRetry || budget < MIN_EVIDENCE_LENGTH) return createDraftFromReply({ ...reply, usage }, request);
    }
  };
}

async function createDraftFromReply(reply: ChatReply, request: ProposeRequest): Promise<Draft> {
  const parsed = parseSingleCallReply(reply.text);
  const parentId = parsed.parentId || request.parentId;
  const base = { parentId, hypothesis: parsed.hypothesis, usage: reply.usage };
  const truncation = getFailureIfReplyTruncated(reply);
  if (truncation) return { ...base, kind: "failed", ...truncation };
  if (!isKnownHarness(request.evidence, parentId)) {
    // `admitOrRejectDraft` rejects the unknown `parentId`.
    return { ...base, kind: "draft", files: new Map() };
  }
  const parent = await request.evidence.harness(parentId);
  try {
    return { ...base, kind: "draft", files: parsed.applyChanges(parent.files) };
  } catch (error) {
    if (error instanceof InputError) return createFailedDraft(base, "invalid", error.message);
    throw error;
  }
}

/** Returns null if the reply is complete. */
export function getFailureIfReplyTruncated({ finishReason }: ChatReply): DraftFailure | null {
  if (finishReason !== "length" && finishReason !== "content_filter") return null;
  return { problem: "cut-off", reason: `the reply was cut off (${finishReason}); a smaller edit may fit` };
}
