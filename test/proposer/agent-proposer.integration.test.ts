import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { validateTypeScriptHarness } from "../../recipe/agent/typescript/agent.ts";
import { type Script, type ScriptedReply, sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { createAgentProposer } from "../../recipe/proposer/agent-proposer.ts";
import { grepDirectory } from "../../recipe/proposer/grep.ts";
import { createTempDirectory } from "../support/cli.ts";
import {
  CHILD_HARNESS_FIXTURE,
  createEvidenceFixture,
  createExecHarnessSource,
  createLargeEvidenceFixture,
  createProposeRequestFixture,
  decodeDraftFiles,
  SEED_HARNESS_FIXTURE,
} from "../support/evidence.ts";
import { createScriptedGateway } from "../support/mock-server.ts";

const createToolCall = (name: string, args = {}) => ({ name, arguments: args });
const createToolReply = (...toolCalls: ReturnType<typeof createToolCall>[]) => ({ toolCalls });
const createWriteCall = (content: string) => createToolCall("write", { path: "candidate/harness.ts", content });
const SUBMIT_CALL = createToolCall("submit", { hypothesis: "It helps." });
const SINGLE_CALL_REPLY = `<hypothesis>One call.</hypothesis><file path="harness.ts">\n${createExecHarnessSource("id")}</file>`;

async function runAgentProposer(
  replies: Script | ScriptedReply[],
  { evidence = createEvidenceFixture(), maxTurns = 30, api = "chat" } = {},
) {
  const script: Script = Array.isArray(replies) ? () => replies.shift() ?? "" : replies;
  const { gateway, requests } = await createScriptedGateway(script, { endpoint: { api } });
  const options = {
    gateway,
    maxTurns,
    scratchDir: createTempDirectory(),
    secrets: [],
    validateHarness: validateTypeScriptHarness,
  };
  const draft = await createAgentProposer(options)(createProposeRequestFixture(evidence));
  const results = requests.at(-1)?.messages.filter(({ role }) => role === "tool") ?? [];
  return { draft, requests, results: results.map(({ content }) => content) };
}

test.each(["chat", "responses"])("over %s it explores, builds on another parent and submits", async (api) => {
  const { draft, results } = await runAgentProposer(
    [
      createToolReply(
        createToolCall("list", { path: "." }),
        createToolCall("search", { pattern: "report on \\w+", glob: "*.fail.md" }),
        createToolCall("read", { path: `history/harnesses/${CHILD_HARNESS_FIXTURE.id}/diff.patch`, offset: null }),
      ),
      createToolReply(
        createToolCall("start_from", { id: CHILD_HARNESS_FIXTURE.id }),
        createToolCall("edit", { path: "candidate/harness.ts", old: '"ls"', new: '"ls $& -a"' }),
        createToolCall("remove", { path: "candidate/guide" }),
        createToolCall("check"),
      ),
      createToolReply(SUBMIT_CALL),
    ],
    { api },
  );
  expect(results[0]).toBe("PROMPT.md\ncandidate/\nhistory/");
  expect(results[1]).toMatch(/^2 lines match, in 2 of 2 files.*fail.md:\d+: Report on/s);
  expect(results[2]).toContain('+  await context.exec("ls");');
  expect(results[6]).toContain("no type errors");
  expect(draft).toMatchObject({ parentId: CHILD_HARNESS_FIXTURE.id, hypothesis: "It helps.", usage: { calls: 3 } });
  expect(decodeDraftFiles(draft)).toEqual({ "harness.ts": createExecHarnessSource("ls $& -a") });
});

test("it is told why a submission was rejected, and fixes it", async () => {
  const { draft, results } = await runAgentProposer([
    createToolReply(SUBMIT_CALL),
    createToolReply(createWriteCall("export default {{"), SUBMIT_CALL),
    createToolReply(
      createWriteCall(createExecHarnessSource("id")),
      createToolCall("edit", { path: "candidate/harness.ts", old: "zzz", new: "" }),
      SUBMIT_CALL,
    ),
    createToolReply(createToolCall("read"), createToolCall("shell")),
    createToolReply(SUBMIT_CALL),
  ]);
  expect(results.filter((text) => text.startsWith("Error"))).toEqual([
    expect.stringContaining(`the same as ${SEED_HARNESS_FIXTURE.id}`),
    expect.stringContaining("harness.ts"),
    expect.stringContaining("occurs 0 times"),
    expect.stringContaining("a call before it failed"),
    expect.stringContaining("path"),
    expect.stringContaining("no such tool"),
  ]);
  expect(decodeDraftFiles(draft)["harness.ts"]).toBe(createExecHarnessSource("id"));
});

test("check reports type errors, which do not block submission, and quotes no file outside the candidate", async () => {
  const outside = createTempDirectory({ "private.ts": 'export type T = "MARKER"; const n: 0 = "MARKER";' });
  const code = `/// <reference path="${outside}/private.ts" />
import type { T } from "${outside}/private.ts";
import { n } from "./part.ts";
export const t: T = 1;
export default async function run(context: HarnessContext) { await context.exec(n); }`;
  const part = createToolCall("write", { path: "candidate/part.ts", content: "export const n = 1;" });
  const { draft, results } = await runAgentProposer([
    createToolReply(createWriteCall(code), part, createToolCall("check")),
    createToolReply(SUBMIT_CALL),
  ]);
  expect(results[2]).toMatch(/candidate\/harness.ts\(5,.*'number' is not assignable/);
  expect(results[2]).not.toContain("MARKER");
  expect(draft.kind).toBe("draft");
});

test("no path leaves the workspace, and only candidate/ can be written", async () => {
  const outside = createTempDirectory({ "private.md": "MARKER" });
  const { results } = await runAgentProposer([
    createToolReply(
      createToolCall("read", { path: `${outside}/private.md` }),
      createToolCall("read", { path: `candidate/../../../../..${outside}/private.md` }),
      createToolCall("list", { path: ".." }),
      createToolCall("write", { path: `${outside}/new.md`, content: "x" }),
      createToolCall("write", { path: "candidate/../history/rejected.md", content: "x" }),
      createToolCall("write", { path: "candidate/.git/config", content: "x" }),
      createToolCall("remove", { path: "candidate/.." }),
      createToolCall("search", { pattern: "MARKER", glob: `${outside}/**` }),
    ),
    createToolReply(createWriteCall(createExecHarnessSource("id")), SUBMIT_CALL),
  ]);
  expect(results.slice(0, 7)).toEqual(Array(7).fill(expect.stringMatching(/^Error: /)));
  expect(results[7]).toBe("0 lines match, in 0 of 0 files.");
  expect(readdirSync(outside)).toEqual(["private.md"]);
});

test("a catastrophic regex times out, and a malformed one is reported", async () => {
  const dir = createTempDirectory({ "a.txt": `${"a".repeat(80)}!` });
  const { signal } = new AbortController();
  await expect(grepDirectory({ dir, pattern: "(a+)+$", glob: "**" }, signal, 500)).rejects.toThrow(/too long/);
  await expect(grepDirectory({ dir, pattern: "(", glob: "**" }, signal)).rejects.toThrow(/Invalid regular/);
});

test("a long file is read page by page, with nothing lost", async () => {
  const text = Array.from({ length: 4000 }, (_, index) => index).join(" ");
  const path = "candidate/long.md";
  const { results } = await runAgentProposer([
    createToolReply(
      createToolCall("write", { path, content: text }),
      createToolCall("read", { path }),
      createToolCall("read", { path, offset: 11_920 }),
    ),
    createToolReply(SUBMIT_CALL),
  ]);
  expect(results[1].replace(/\n\[\d+ more characters: offset 11920\]$/, "") + results[2]).toBe(text);
});

test("an agent that never submits is warned, and stops at the turn limit", async () => {
  const { draft, requests } = await runAgentProposer(
    () => createToolReply(createWriteCall("export default {{"), createToolCall("check")),
    { maxTurns: 5 },
  );
  expect(requests).toHaveLength(5);
  expect(requests[4].messages.at(-1)?.content).toContain("Turns left: 1");
  expect(draft).toMatchObject({ problem: "invalid", reason: expect.stringMatching(/5 turns.*harness.ts/s) });
});

test.each([
  ["a large window", 170_000],
  ["8k tokens", 28_000],
])("its context stays bounded in a long campaign, on a model with %s", async (_, contextLength) => {
  const read = createToolCall("read", { path: `history/harnesses/${SEED_HARNESS_FIXTURE.id}/README.md` });
  let turns = 0;
  let overflows = 0;
  const { draft } = await runAgentProposer(
    ({ body, response }) => {
      if (JSON.stringify(body).length <= contextLength) {
        return ++turns < 25
          ? createToolReply(read, read)
          : createToolReply(createWriteCall(createExecHarnessSource("id")), SUBMIT_CALL);
      }
      overflows += 1;
      return sendJsonHttpResponse(response, 400, { error: { message: "exceeds the available context size" } });
    },
    { evidence: createLargeEvidenceFixture(40, 4) },
  );
  expect(decodeDraftFiles(draft)["harness.ts"]).toBe(createExecHarnessSource("id"));
  expect(overflows).toBeLessThanOrEqual(contextLength > 100_000 ? 0 : 2);
});

test.each([
  [400, "Function tools are not supported for this model."],
  [404, "No endpoints found that support tool use."],
  [500, "tools param requires --jinja flag"],
])("an endpoint that rejects tools with a %i gets the single call", async (status, message) => {
  const { draft } = await runAgentProposer(({ tools, response }) =>
    tools.length > 0 ? sendJsonHttpResponse(response, status, { error: { message } }) : SINGLE_CALL_REPLY,
  );
  expect(decodeDraftFiles(draft)["harness.ts"]).toBe(createExecHarnessSource("id"));
});

test("an outage is thrown, and does not use the attempt", async () => {
  const proposal = runAgentProposer(({ response }) =>
    sendJsonHttpResponse(response, 503, { error: { message: "busy" } }),
  );
  await expect(proposal).rejects.toThrow(/busy/);
});

test("a model that never calls a tool gets the single call, and all its calls are counted", async () => {
  const { draft } = await runAgentProposer(({ tools }) => (tools.length > 0 ? "Let me think." : SINGLE_CALL_REPLY));
  expect(draft).toMatchObject({ kind: "draft", hypothesis: "One call.", usage: { calls: 3 } });
});

test("a model that edits and then stops calling tools has its edit submitted", async () => {
  const { draft } = await runAgentProposer([
    createToolReply(createWriteCall(createExecHarnessSource("id"))),
    { text: "Done." },
    { text: "It helps." },
  ]);
  expect(draft).toMatchObject({ kind: "draft", hypothesis: "It helps." });
});

test("the calls of a truncated reply are never run", async () => {
  const truncatedReply = {
    ...createToolReply(createWriteCall(createExecHarnessSource("cut")), SUBMIT_CALL),
    isTruncated: true,
  };
  expect((await runAgentProposer([truncatedReply, truncatedReply])).draft).toMatchObject({
    kind: "failed",
    problem: "cut-off",
  });
  const edit = createToolCall("edit", { path: "candidate/harness.ts", old: "true", new: "id" });
  expect(
    decodeDraftFiles((await runAgentProposer([truncatedReply, createToolReply(edit, SUBMIT_CALL)])).draft)[
      "harness.ts"
    ],
  ).toBe(createExecHarnessSource("id"));
});
