import { computeHash } from "../util/hash.ts";
import { LruCache } from "../util/lru-cache.ts";
import type { ChatRequest, Message } from "./chat.ts";

/** The pre-tokenization split of BPE tokenizers. */
const PRETOKEN_PATTERN = /[^\s\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}{1,3}|[^\s\p{L}\p{N}]+/gu;

/** Ollama drops the oldest messages that exceed the context window. Only its input token count shows that. */
export class PromptTruncationDetector {
  /** By prompt hash: the input tokens of recent prompts that were not truncated. */
  readonly #tokenCounts = new LruCache<string, number>(10_000);

  /** Returns an error message if `inputTokens` is too low for `request`, or else null. */
  detectPromptTruncation(request: ChatRequest, inputTokens: number): string | null {
    const minTokens = Math.max(estimateMinPromptTokens(request.messages), this.#estimateMinTokensFromPrefix(request));
    if (inputTokens < minTokens) {
      return `the prompt exceeds the context length: Ollama read ${inputTokens} tokens of at least ${minTokens}. Raise OLLAMA_CONTEXT_LENGTH`;
    }
    this.#tokenCounts.set(hashPrompt(request), inputTokens);
    return null;
  }

  /** A prompt that extends an earlier one has more tokens than that one had. */
  #estimateMinTokensFromPrefix({ messages, tools }: ChatRequest): number {
    const replyIndex = messages.findLastIndex(({ role }) => role === "assistant");
    const newMessages = messages.slice(replyIndex + 1);
    // Templates omit tools or earlier reasoning when the role of the last message changes.
    if (newMessages.some(({ role }) => role !== messages[replyIndex - 1]?.role)) return 0;
    const prefixTokens = this.#tokenCounts.get(hashPrompt({ messages: messages.slice(0, replyIndex), tools }));
    return (prefixTokens ?? 0) + estimateMinPromptTokens(newMessages);
  }
}

/** Nearly every pre-token is at least one token. Replies of which a template may drop a part are not counted. */
function estimateMinPromptTokens(messages: Message[]): number {
  const verbatimMessages = messages.filter(
    (message) => message.role !== "assistant" || !(message.toolCalls || message.content.includes("</think>")),
  );
  return Math.floor(verbatimMessages.flatMap(({ content }) => content.match(PRETOKEN_PATTERN) ?? []).length * 0.9);
}

function hashPrompt({ messages, tools }: ChatRequest): string {
  return computeHash([JSON.stringify([messages, tools])]);
}
