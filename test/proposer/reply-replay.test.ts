import { expect, test } from "vitest";
import type { ChatRejection, ChatReply, ChatRequest } from "../../recipe/model/chat.ts";
import { NO_USAGE } from "../../recipe/model/usage.ts";
import { createAgentProposer } from "../../recipe/proposer/agent-proposer.ts";
import type { ProposerReplyStore } from "../../recipe/proposer/reply-replay.ts";
import { PauseError } from "../../recipe/util/errors.ts";
import { createTempDirectory } from "../support/cli.ts";
import { CHILD_HARNESS_FIXTURE, createProposeRequestFixture, decodeDraftFiles } from "../support/evidence.ts";

function createReply(fields: Partial<ChatReply>): ChatReply {
  const { text = "", toolCalls = [] } = fields;
  const message = { role: "assistant", content: text, toolCalls } as const;
  const usage = { ...NO_USAGE, calls: 1 };
  return { kind: "reply", text, toolCalls, reasoning: null, finishReason: "stop", message, usage, ...fields };
}

const createToolReply = (name: string, args: object) =>
  createReply({ toolCalls: [{ id: name, name, arguments: JSON.stringify(args) }] });
const createWriteReply = (name: string) => createToolReply("write", { path: `candidate/${name}`, content: name });
const SUBMIT_REPLY = createToolReply("submit", { hypothesis: "It helps." });
const OVERFLOW: ChatRejection = { kind: "rejected", problem: "context-overflow", reason: "too long" };

/** Enforces the primary key of the `replies` table, for one attempt. */
function createReplyStore(rows = new Map<string, string>()): ProposerReplyStore {
  return {
    listReplies: () => [...rows].map(([request, reply]) => ({ request, reply })),
    recordReply(_, request, reply) {
      expect(rows.has(request)).toBe(false);
      rows.set(request, reply);
    },
  };
}

/** Runs an attempt on `responses`, and pauses when they run out. `draft` is null after a pause. */
async function runAttempt(
  replyCache: ProposerReplyStore,
  responses: (ChatReply | ChatRejection | Error)[],
  { maxTurns = 30, ...requestFields }: { maxTurns?: number; parentId?: string } = {},
) {
  const requests: ChatRequest[] = [];
  const chat = async (request: ChatRequest) => {
    const response = responses[requests.push(request) - 1] ?? new PauseError("outage");
    if (response instanceof Error) throw response;
    return response;
  };
  const checks = { secrets: [], validateHarness: async () => null };
  const proposer = createAgentProposer({
    gateway: { chat },
    maxTurns,
    replyCache,
    scratchDir: createTempDirectory(),
    ...checks,
  });
  const draft = await proposer(createProposeRequestFixture(undefined, requestFields)).catch((error) => {
    expect(error).toBeInstanceOf(PauseError);
    return null;
  });
  return { draft, requests };
}

test("a resumed attempt pays for no stored turn, although its prompt has changed", async () => {
  const store = createReplyStore();
  const paused = await runAttempt(store, [createWriteReply("a.md"), createWriteReply("b.md")]);
  const { draft, requests } = await runAttempt(store, [SUBMIT_REPLY], { maxTurns: 20 });
  expect(requests).toHaveLength(1);
  expect(requests[0].messages[0]).not.toEqual(paused.requests[0].messages[0]);
  expect(decodeDraftFiles(draft)).toMatchObject({ "a.md": "a.md", "b.md": "b.md" });
  expect(draft.usage.calls).toBe(3);
});

test("rows keyed by a request hash are replayed in order, and the pause marker is skipped", async () => {
  const rows = new Map([
    ["ffffffffffffffff", JSON.stringify(createWriteReply("a.md"))],
    ["paused", "the endpoint is down"],
    ["0123456789abcdef", JSON.stringify(createToolReply("edit", { path: "candidate/a.md", old: "a.", new: "b." }))],
  ]);
  await runAttempt(createReplyStore(rows), [createWriteReply("c.md")]);
  const { draft } = await runAttempt(createReplyStore(rows), [SUBMIT_REPLY]);
  expect(decodeDraftFiles(draft)).toMatchObject({ "a.md": "b.md", "c.md": "c.md" });
});

test("replies written for another parent are not replayed", async () => {
  const store = createReplyStore();
  await runAttempt(store, [createWriteReply("a.md")]);
  const { draft } = await runAttempt(store, [createWriteReply("b.md"), SUBMIT_REPLY], {
    parentId: CHILD_HARNESS_FIXTURE.id,
  });
  expect(Object.keys(decodeDraftFiles(draft)).sort()).toEqual(["b.md", "guide/SKILL.md", "harness.ts"]);
});

test("a rejection that no reply followed is not replayed, so a reconfigured endpoint gets tools again", async () => {
  const store = createReplyStore();
  await runAttempt(store, [new PauseError("tools param requires --jinja flag")]);
  const { draft, requests } = await runAttempt(store, [createWriteReply("a.md"), SUBMIT_REPLY]);
  expect(requests[0].tools).toBeDefined();
  expect(decodeDraftFiles(draft)).toMatchObject({ "a.md": "a.md" });
});

test("a pause at any call changes neither the requests nor the draft, across rejections and the fallback", async () => {
  const responses = [
    createToolReply("read", { path: "PROMPT.md" }),
    OVERFLOW,
    createWriteReply("a.md"),
    new PauseError("tools param requires --jinja flag"),
    OVERFLOW,
    createReply({ text: "<file", finishReason: "length" }),
    createReply({ text: '<file path="b.md">b</file>' }),
  ];
  const expected = await runAttempt(createReplyStore(), responses);
  expect(decodeDraftFiles(expected.draft)["b.md"]).toBe("b");
  for (let count = 1; count <= responses.length; count++) {
    const store = createReplyStore();
    await runAttempt(store, responses.slice(0, count));
    const storedCount = responses.slice(0, count).findLastIndex((response) => "usage" in response) + 1;
    const resumed = await runAttempt(store, responses.slice(storedCount));
    expect(resumed).toEqual({ draft: expected.draft, requests: expected.requests.slice(storedCount) });
  }
});
