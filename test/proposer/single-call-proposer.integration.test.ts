import { expect, test } from "vitest";
import { type Script, sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { createSingleCallProposer } from "../../recipe/proposer/single-call-proposer.ts";
import {
  CHILD_HARNESS_FIXTURE,
  createEvidenceFixture,
  createExecHarnessSource,
  createHarnessFixture,
  createLargeEvidenceFixture,
  createProposeRequestFixture,
  createSampleFixture,
  createStepFixture,
  decodeDraftFiles,
  HISTORY_FIXTURE,
  SEED_HARNESS_FIXTURE,
} from "../support/evidence.ts";
import { createScriptedGateway } from "../support/mock-server.ts";

const REWRITE = `<file path="harness.ts">\n${createExecHarnessSource("id")}</file>`;

async function runSingleCallProposer(reply: Script | string, evidence = createEvidenceFixture()) {
  const { gateway, requests } = await createScriptedGateway(typeof reply === "string" ? () => reply : reply);
  const draft = await createSingleCallProposer({ gateway })(createProposeRequestFixture(evidence));
  return { draft, prompts: requests.map(({ messages }) => messages.map((m) => m.content).join("\n")) };
}

test("it sees the population, the rollout first among episodes, and failures with reports", async () => {
  const rollout = createStepFixture(2, {
    samples: [createSampleFixture(SEED_HARNESS_FIXTURE, "beta", 1, { phase: "rollout" })],
  });
  const { prompts } = await runSingleCallProposer(
    REWRITE,
    createEvidenceFixture({ history: [...HISTORY_FIXTURE, rollout] }),
  );
  expect(prompts[0]).toContain(`| ${CHILD_HARNESS_FIXTURE.id} | ${SEED_HARNESS_FIXTURE.id} | not served | 0.50 |`);
  expect(prompts[0].match(/Report on .*/g)).toEqual(["Report on beta in step 2.", "Report on alpha in step 0."]);
  for (const part of [
    createExecHarnessSource("true"),
    "interface HarnessContext",
    "It does not parse.",
    '+  await context.exec("ls")',
  ]) {
    expect(prompts[0]).toContain(part);
  }
});

test("it names a parent, and rewrites, edits and removes its files", async () => {
  const notes = "Say <parent>x</parent> in\n```bash\nls\n```\n";
  const { draft } = await runSingleCallProposer(`<think><parent>no</parent></think>
<file path="notes.md">\n${notes}</file><parent>${CHILD_HARNESS_FIXTURE.id}</parent><hypothesis>More.</hypothesis>
<edit path="harness.ts"><old>"ls"</old><new>"ls -a"</new></edit><delete path="guide/SKILL.md"/>`);
  expect(draft).toMatchObject({ parentId: CHILD_HARNESS_FIXTURE.id, hypothesis: "More.", usage: { calls: 1 } });
  expect(decodeDraftFiles(draft)).toEqual({ "harness.ts": createExecHarnessSource("ls -a"), "notes.md": notes });
});

test.each([
  [
    "a code fence inside the tag",
    `<file path="harness.ts">\n\`\`\`ts\n${createExecHarnessSource("id")}\`\`\`\n</file>`,
  ],
  ["one code block and no tags", `Here it is:\n\`\`\`typescript\n${createExecHarnessSource("id")}\`\`\`\nGood luck.`],
])("a reply with %s is parsed", async (_, reply) => {
  expect(decodeDraftFiles((await runSingleCallProposer(reply)).draft)["harness.ts"]).toBe(
    createExecHarnessSource("id"),
  );
});

test("an edit applies to a file saved with CRLF", async () => {
  const evidence = createEvidenceFixture({ history: [] }, [createHarnessFixture({ "a.md": "one\r\ntwo\r\n" })]);
  const { draft } = await runSingleCallProposer(
    '<edit path="a.md"><old>one\ntwo</old><new>1\n2</new></edit>',
    evidence,
  );
  expect(decodeDraftFiles(draft)).toEqual({ "a.md": "1\r\n2\r\n" });
});

test("a truncated reply is not used, even if it contains a whole file", async () => {
  const { draft } = await runSingleCallProposer(() => ({ text: REWRITE, isTruncated: true }));
  expect(draft).toMatchObject({ kind: "failed", problem: "cut-off", usage: { calls: 1 } });
});

test.each([
  ["I would add retries.", /changes no file/],
  [`${REWRITE}<file path="more.ts">export const`, /not closed/],
  [`<file path="more.ts">export const a = 1;\n${REWRITE}`, /not closed/],
  ['<edit path="nowhere.ts"><old>a</old><new>b</new></edit>', /no such file/],
  ['<edit path="harness.ts"><old>context</old><new>b</new></edit>', /occurs 2 times/],
  ['<edit path="harness.ts"><old>true</old><new>b</new><old>run</old></edit>', /<old> and <new>/],
])("the reply %j is invalid", async (reply, reason) => {
  const { draft } = await runSingleCallProposer(reply);
  expect(draft).toMatchObject({ problem: "invalid", reason: expect.stringMatching(reason) });
});

test("the prompt is bounded, and shrinks until it fits a window of 8k tokens", async () => {
  const { draft, prompts } = await runSingleCallProposer(
    ({ body, response }) =>
      JSON.stringify(body).length > 24_000
        ? sendJsonHttpResponse(response, 400, { error: { message: "exceeds the available context size" } })
        : REWRITE,
    createLargeEvidenceFixture(300, 20, 200),
  );
  expect(prompts[0].length).toBeLessThan(105_000);
  expect(prompts.at(-1)).toContain(createExecHarnessSource("true"));
  expect(prompts.at(-1)).toContain("Report on job-");
  expect(draft.kind).toBe("draft");
});

test("the attempt fails if no prompt fits the context window", async () => {
  const { draft } = await runSingleCallProposer(({ response }) =>
    sendJsonHttpResponse(response, 400, { error: { message: "exceeds the available context size" } }),
  );
  expect(draft).toMatchObject({ problem: "invalid", reason: expect.stringContaining("context size") });
});

test("a reply that a small context window truncated is requested again, with a shorter prompt", async () => {
  let replyCount = 0;
  const { draft, prompts } = await runSingleCallProposer(
    ({ body, response }) =>
      JSON.stringify(body).length > 32_000
        ? sendJsonHttpResponse(response, 400, { error: { message: "exceeds the available context size" } })
        : { text: REWRITE.replace("id", `echo ${++replyCount}`), isTruncated: replyCount === 1 },
    createLargeEvidenceFixture(30, 20, 200),
  );
  expect(decodeDraftFiles(draft)["harness.ts"]).toBe(createExecHarnessSource("echo 2"));
  expect(draft.usage?.calls).toBe(2);
  expect(prompts.at(-1)?.length).toBeLessThan(prompts.at(-2)?.length ?? 0);
});
