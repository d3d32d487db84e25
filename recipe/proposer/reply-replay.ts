import type { Gateway } from "../model/chat.ts";
import type { ProposeRequest } from "./proposer.ts";

export type ChatGateway = Pick<Gateway, "chat">;

/** The replies of unfinished attempts. `request` is a row's key within its attempt. */
export interface ProposerReplyStore {
  /** In insertion order. */
  listReplies(attempt: number): { request: string; reply: string }[];
  recordReply(attempt: number, request: string, reply: string): void;
}

/** Stored campaigns may have rows keyed by a request hash, which name no parent. */
const HASH_KEY = /^[0-9a-f]{16}$/;

/**
 * Returns the stored replies of `attempt` in order, then forwards to `gateway` and stores its replies. A
 * resumed attempt thus pays for no turn twice, even if an upgrade has changed the text of its requests.
 *
 * A rejection is stored with the reply that follows it, since it decides which request that reply answers.
 * Until then it is free to repeat, and the user may reconfigure the endpoint. Replies written for another
 * `parentId` (a submission won while the attempt was paused) edit other files, and are ignored.
 */
export function createReplayingGateway(
  gateway: ChatGateway,
  store: ProposerReplyStore,
  { attempt, parentId }: Pick<ProposeRequest, "attempt" | "parentId">,
): ChatGateway {
  const rows = store
    .listReplies(attempt)
    .filter(({ request: key }) => key.startsWith(`${parentId}:`) || HASH_KEY.test(key));
  let callCount = 0;
  const pendingRows: typeof rows = [];
  return {
    async chat(request, options) {
      const index = callCount++;
      const row = rows[index];
      if (row) return JSON.parse(row.reply);
      const reply = await gateway.chat(request, options);
      pendingRows.push({ request: `${parentId}:${index}`, reply: JSON.stringify(reply) });
      if (reply.kind === "reply") {
        for (const pending of pendingRows.splice(0)) store.recordReply(attempt, pending.request, pending.reply);
      }
      return reply;
    },
  };
}
