import type { Message } from "../model/chat.ts";

const DROPPED_RESULT = "[Dropped to save room. Call the tool again if you need it.]";

/** In characters. A token is about four. */
const MAX_CONVERSATION_LENGTH = 160_000;
const MAX_RESULT_LENGTH = 12_000;
const MIN_RESULT_LENGTH = 1000;

/** The agent proposer's messages, kept within a length budget for any number of turns. */
export class ProposerConversation {
  readonly #initialMessages: readonly Message[];
  /** Each is a reply with its tool results, so that a call is never separated from its result. */
  readonly #turns: Message[][] = [];
  #budget = MAX_CONVERSATION_LENGTH;

  constructor(initialMessages: readonly Message[]) {
    this.#initialMessages = initialMessages;
  }

  get messages(): Message[] {
    return [...this.#initialMessages, ...this.#turns.flat()];
  }

  get #length(): number {
    return JSON.stringify(this.messages).length;
  }

  /** Returns the maximum length of each tool result in a turn of `callCount` calls. */
  getToolResultLimit(callCount: number): number {
    const limit = (this.#budget - JSON.stringify(this.#initialMessages).length) / Math.max(4, 2 * callCount);
    return Math.floor(Math.max(MIN_RESULT_LENGTH, Math.min(MAX_RESULT_LENGTH, limit)));
  }

  appendConversationTurn(turn: Message[]): void {
    this.#turns.push(turn);
    // Large, infrequent truncations keep the provider's prompt cache valid in between.
    if (this.#length > this.#budget) this.#truncateConversationHistory(this.#budget * 0.6);
  }

  /** Call after a context overflow. Returns false if nothing more could be dropped. */
  shrinkHistoryAfterOverflow(): boolean {
    const previousLength = this.#length;
    this.#budget = previousLength * 0.7;
    this.#truncateConversationHistory(this.#budget);
    return this.#length < previousLength;
  }

  /** Drops tool results, oldest first, and then whole turns. */
  #truncateConversationHistory(targetLength: number): void {
    const dropToolResults = (turn: Message[] = []) => {
      for (const [index, message] of turn.entries()) {
        if (message.role !== "tool" || message.content.length <= DROPPED_RESULT.length) continue;
        if (this.#length > targetLength) turn[index] = { ...message, content: DROPPED_RESULT };
      }
    };
    for (const turn of this.#turns.slice(0, -1)) dropToolResults(turn);
    while (this.#turns.length > 1 && this.#length > targetLength) this.#turns.shift();
    // The model has not read the latest results, so they are dropped only to meet the budget itself.
    if (this.#length > this.#budget) dropToolResults(this.#turns[0]);
    if (this.#length > this.#budget) this.#turns.shift();
  }
}
