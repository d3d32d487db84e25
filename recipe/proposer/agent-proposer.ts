import type { ChatReply, Message } from "../model/chat.ts";
import { addUsage, NO_USAGE, type Usage } from "../model/usage.ts";
import { PauseError, VoidError } from "../util/errors.ts";
import { joinParagraphs } from "../util/markdown.ts";
import { truncateMiddle } from "../util/truncate.ts";
import { CandidateEditor, type CandidateEditorOptions } from "./candidate-editor.ts";
import { ProposerConversation } from "./conversation.ts";
import { buildHistoryIndex, selectCandidatesForPrompt } from "./history-index.ts";
import { renderPopulationTable, renderRejectedProposals } from "./history-tables.ts";
import { renderPromptTemplate } from "./prompt.ts";
import type { DraftFailure, ProposeRequest, Proposer } from "./proposer.ts";
import { type ChatGateway, createReplayingGateway, type ProposerReplyStore } from "./reply-replay.ts";
import { createSingleCallProposer, getFailureIfReplyTruncated } from "./single-call-proposer.ts";
import { PROPOSER_TOOL_SPECS, type ProposerToolResult, runProposerTool } from "./tools.ts";
import { ProposerWorkspacePool } from "./workspace.ts";

const DEFAULT_MAX_TURNS = 30;
/** The model is warned of the turn limit before each of this many final turns. */
const WARNING_TURN_COUNT = 3;

export interface AgentProposerOptions extends CandidateEditorOptions {
  gateway: ChatGateway;
  /** Model calls per attempt, not counting a fallback to the single-call proposer. */
  maxTurns?: number;
  /** Lets an interrupted attempt resume without paying for its replies again. */
  replyCache?: ProposerReplyStore;
}

/** Without a `failure` or a submitted candidate, the endpoint or the model cannot use tools. */
interface AgentLoopResult {
  usage: Usage;
  failure?: DraftFailure;
}

/** The default proposer: a model that reads the workspace and edits the candidate through tools. */
export function createAgentProposer(options: AgentProposerOptions): Proposer {
  const { maxTurns = DEFAULT_MAX_TURNS, replyCache } = options;
  const workspaces = new ProposerWorkspacePool(options.scratchDir);
  const liveGateway = mapToolErrorsToRejections(options.gateway);
  return (request) =>
    workspaces.withTemporaryProposerWorkspace(
      request,
      renderPromptTemplate("agent", { turns: maxTurns }),
      async ({ dir, prompt }) => {
        const gateway = replyCache ? createReplayingGateway(liveGateway, replyCache, request) : liveGateway;
        const editor = new CandidateEditor(dir, request, options);
        const conversation = new ProposerConversation([
          { role: "system", content: prompt },
          { role: "user", content: renderCampaignHistoryOverview(request) },
        ]);
        const { usage, failure } = await runProposerAgentLoop(gateway, editor, conversation, maxTurns);
        const base = { parentId: editor.parentId, hypothesis: editor.hypothesis, usage };
        if (editor.submittedFiles) return { ...base, kind: "draft", files: editor.submittedFiles };
        if (failure) return { ...base, kind: "failed", ...failure };
        const draft = await createSingleCallProposer({ gateway })(request);
        return { ...draft, usage: addUsage(usage, draft.usage ?? NO_USAGE) };
      },
    );
}

/** Most servers that lack tool support respond with 400, which is a rejection, but some with 404 or 500. */
function mapToolErrorsToRejections(gateway: ChatGateway): ChatGateway {
  return {
    chat: (request, options) =>
      gateway.chat(request, options).catch((error: unknown) => {
        const isFromServer = error instanceof PauseError || (error instanceof VoidError && error.source === "server");
        if (!request.tools || !isFromServer || !/\btools?[ _]|function.call/i.test(error.message)) throw error;
        return { kind: "rejected", problem: "bad-request", reason: error.message };
      }),
  };
}

/** Summarizes the history, which every attempt would otherwise spend its first turn reading. */
function renderCampaignHistoryOverview({ evidence, parentId }: ProposeRequest): string {
  const historyIndex = buildHistoryIndex(evidence);
  const candidates = selectCandidatesForPrompt(historyIndex, parentId, 10);
  const rejections = renderRejectedProposals(evidence.history.slice(-3)).join("\n");
  return joinParagraphs(
    `The history holds ${historyIndex.samples.length} episodes on ${evidence.tasks.length} tasks. ` +
      `Here are ${candidates.length} of its ${historyIndex.candidates.size} harnesses.`,
    renderPopulationTable(candidates, historyIndex),
    rejections && `## Refused lately\n\n${truncateMiddle(rejections, 1500)}`,
  );
}

async function runProposerAgentLoop(
  gateway: ChatGateway,
  editor: CandidateEditor,
  conversation: ProposerConversation,
  maxTurns: number,
): Promise<AgentLoopResult> {
  let usage = NO_USAGE;
  let wasIdle = false;
  for (let remainingTurns = maxTurns; remainingTurns > 0;) {
    const request = { messages: conversation.messages, tools: PROPOSER_TOOL_SPECS };
    const reply = await gateway.chat(request, { signal: editor.signal });
    if (reply.kind === "rejected") {
      if (reply.problem === "context-overflow" && conversation.shrinkHistoryAfterOverflow()) continue;
      return { usage };
    }
    usage = addUsage(usage, reply.usage);
    remainingTurns--;
    const truncation = getFailureIfReplyTruncated(reply);
    const isIdle = truncation !== null || reply.toolCalls.length === 0;
    if (isIdle && (wasIdle || remainingTurns === 0)) {
      if (truncation) return { usage, failure: truncation };
      // A model that edits and then stops calling tools has finished, and its text is the hypothesis.
      await runProposerTool({ name: "submit", arguments: JSON.stringify({ hypothesis: reply.text }) }, editor, 0);
      return { usage };
    }
    wasIdle = isIdle;
    const turn = await executeReplyToolCalls(reply, editor, conversation.getToolResultLimit(reply.toolCalls.length));
    if (editor.submittedFiles) return { usage };
    if (remainingTurns <= WARNING_TURN_COUNT) {
      turn.push({ role: "user", content: renderPromptTemplate("agent-turn-limit", { remainingTurns }) });
    }
    conversation.appendConversationTurn(turn);
  }
  const detail = editor.lastRejectionReason ? `; last refusal: ${editor.lastRejectionReason}` : "";
  return { usage, failure: { problem: "invalid", reason: `nothing was handed in within ${maxTurns} turns${detail}` } };
}

/** Runs the tool calls of `reply`, and returns its message and their results. A truncated reply is discarded. */
async function executeReplyToolCalls(
  reply: ChatReply,
  editor: CandidateEditor,
  maxResultLength: number,
): Promise<Message[]> {
  if (getFailureIfReplyTruncated(reply)) {
    return [
      { role: "assistant", content: "[cut off]" },
      { role: "user", content: renderPromptTemplate("agent-truncated") },
    ];
  }
  if (reply.toolCalls.length === 0) {
    return [reply.message, { role: "user", content: renderPromptTemplate("agent-no-tool-call") }];
  }
  const turn: Message[] = [reply.message];
  let hasFailed = false;
  for (const call of reply.toolCalls) {
    // The model wrote `submit` without knowing that an earlier call would fail.
    const { ok, content }: ProposerToolResult =
      hasFailed && call.name === "submit"
        ? { ok: false, content: "Error: not handed in, because a call before it failed." }
        : await runProposerTool(call, editor, maxResultLength);
    if (!ok) hasFailed = true;
    turn.push({ role: "tool", toolCallId: call.id, content });
    if (editor.submittedFiles) break;
  }
  return turn;
}
