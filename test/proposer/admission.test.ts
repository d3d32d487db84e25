import { expect, test } from "vitest";
import { validateTypeScriptHarness } from "../../recipe/agent/typescript/agent.ts";
import { admitOrRejectDraft } from "../../recipe/proposer/admission.ts";
import type { Draft, Evidence } from "../../recipe/proposer/proposer.ts";
import { createVcSuite } from "../../recipe/vc/suite.ts";
import {
  createEvidenceFixture,
  createExecHarnessSource,
  createHarnessFixture,
  createTaskInfoFixture,
  SEED_HARNESS_FIXTURE,
} from "../support/evidence.ts";
import { createLeakingEdits, LEAK_FREE_EDITS, scanEditForLeak } from "../support/leak-scan.ts";

const KEY = "a-made-up-key-for-tests";
const KEY_SHAPED_TEXT = `sk-proj-${"Ab3dEf6h".repeat(5)}`;
const INSTRUCTION =
  "Move the change that renames the billing queue into its own commit, and leave the rest uncommitted.";

function admitChanges(changes: Record<string, string | Buffer>, fields: Partial<Evidence> = {}, draftFields = {}) {
  const files = new Map([...SEED_HARNESS_FIXTURE.files, ...createHarnessFixture(changes).files]);
  const draft = {
    kind: "draft",
    files,
    parentId: SEED_HARNESS_FIXTURE.id,
    hypothesis: "",
    usage: null,
    ...draftFields,
  };
  return admitOrRejectDraft({
    draft: draft as Draft,
    evidence: createEvidenceFixture(fields),
    secrets: [KEY, "", "x"],
    validateHarness: validateTypeScriptHarness,
  });
}

const matchRejection = (reason: RegExp) => ({ problem: "invalid", reason: expect.stringMatching(reason) });

test("a harness that loads is admitted, even with type errors; one that does not is rejected", async () => {
  expect(await admitChanges({ "harness.ts": `const n: string = 1;\n${createExecHarnessSource("id")}` })).toHaveProperty(
    "harness",
  );
  expect(await admitChanges({ "harness.ts": "export default {{" })).toMatchObject(matchRejection(/harness.ts/));
});

test.each([
  "../x",
  "/x",
  "a/../../x",
  "a//b",
  "a\\b",
  "C:x",
  "a\nb",
  "",
  ".git/config",
  "a/.GIT/x",
  "git~1/x",
  "harness.ts/x",
  "HARNESS.TS",
  "node_modules/x.ts",
  "n".repeat(300),
])("the path %j is rejected", async (path) => {
  expect(await admitChanges({ [path]: "x" })).toMatchObject(matchRejection(/path|directory/));
});

test("dotfiles, spaces and accents are accepted", async () => {
  expect(await admitChanges({ ".gitignore": "x", "mes règles/été 1.md": "x" })).toHaveProperty("harness");
});

test("too many files or bytes are rejected", async () => {
  const manyFiles = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`f${index}`, ""]));
  expect(await admitChanges(manyFiles)).toMatchObject(matchRejection(/at most 200 files/));
  expect(await admitChanges({ big: Buffer.alloc(2 ** 21) })).toMatchObject(matchRejection(/bytes/));
});

test.each([
  [["guide/**"], "guide/more/.notes.md", true],
  [["guide"], "guide/SKILL.md", true],
  [["./guide/"], "guide/SKILL.md", true],
  [["*.ts", "**/*.md"], "guide/SKILL.md", true],
  [["guide/**"], "guides.md", false],
  [["guide/*.md"], "guide/a.txt", false],
  [["guide/**", "!guide/SKILL.md"], "guide/SKILL.md", false],
  [["guide/**", "!guide/SKILL.md"], "other.md", false],
])("under --only %j, changing %s is allowed: %s", async (only, path, isAllowed) => {
  expect("harness" in (await admitChanges({ [path]: "new" }, { only }))).toBe(isAllowed);
});

test("removing a file outside the scope is rejected", async () => {
  const files = createHarnessFixture({ "harness.ts": createExecHarnessSource("id") }).files;
  expect(await admitChanges({}, { only: ["harness.ts"] }, { files })).toMatchObject(matchRejection(/SKILL.md may not/));
});

test.each([KEY, KEY_SHAPED_TEXT, `ghp_${"a1B2".repeat(9)}`, `AKIA${"A1".repeat(8)}`])(
  "a secret is rejected wherever it is, and never quoted (%#)",
  async (secret) => {
    const hypothesis = `Use ${secret} directly.`;
    const results = await Promise.all([
      admitChanges({ "notes.md": `key=${secret}` }, {}, { hypothesis }),
      admitChanges({ [secret]: "" }),
      admitChanges({ [`../${secret}`]: "" }),
      admitChanges({}, {}, { parentId: secret }),
      admitChanges({}, {}, { kind: "failed", problem: "invalid", reason: `401 for ${secret}`, hypothesis }),
    ]);
    expect(results).toMatchObject(Array(5).fill({ problem: "invalid", parentId: SEED_HARNESS_FIXTURE.id }));
    expect(JSON.stringify(results)).not.toContain(secret);
    expect((await admitChanges({ "a.md": "" }, {}, { hypothesis })).hypothesis).toBe("Use [secret] directly.");
  },
);

test("text that only resembles a key passes", async () => {
  const text = "risk-assessment-for-step-2-of-the-plan sk-your-key-goes-here npm_config_update_notifier";
  expect(await admitChanges({ "notes.md": text })).toHaveProperty("harness");
});

test("an unknown parent is rejected", async () => {
  expect(await admitChanges({}, {}, { parentId: "0123" })).toMatchObject(matchRejection(/not in the population/));
});

const tasks = [
  createTaskInfoFixture("split-commit-2", {
    instruction: INSTRUCTION,
    literals: ["src/billing.ts", "retryLimit", "queue"],
  }),
  createTaskInfoFixture("bench/regex-log", { instruction: "Write the word banana to /app/out.txt." }),
  ...["squash", "reorder", "hello"].map((name) => createTaskInfoFixture(name)),
  createTaskInfoFixture("cherry-pick", { instruction: "Please cherry-pick the fix." }),
];

test.each([
  [{ "a.md": "On Split-Commit-2, reset first." }, /name of the task split-commit-2/],
  [{ "regex-log.md": "Anchor it." }, /name of the task bench\/regex-log/],
  [{ "a.md": "Stage ./src/billing.ts alone." }, /src\/billing.ts/],
  [{ "a.md": "Watch `retryLimit`." }, /retryLimit/],
  [{ "a.md": INSTRUCTION.toUpperCase().replaceAll(" ", "\r\n> ") }, /copies from the instruction/],
  [{ "a.ts": JSON.stringify(INSTRUCTION.replaceAll(" the ", "\nthe ")) }, /copies from/],
  [{ "a.md": "If told: write the word banana to /app/out.txt" }, /copies from/],
])("adding %j is a leak", async (changes, reason) => {
  expect(await admitChanges(changes, { tasks })).toMatchObject(matchRejection(reason));
});

test("ordinary words pass, even those that name a task", async () => {
  const text = `Say hello. To squash or reorder, use a queue of "cherry-pick" steps.
Put each change into its own commit, and leave the rest uncommitted. See split-commit-20.`;
  expect(await admitChanges({ "guide/SKILL.md": text }, { tasks })).toHaveProperty("harness");
});

test("what the parent already contains may stay or move", async () => {
  const text = `${INSTRUCTION} src/billing.ts ${KEY_SHAPED_TEXT}`;
  const parent = createHarnessFixture({ "harness.ts": createExecHarnessSource("id"), "a.md": text });
  const { files } = createHarnessFixture({ "harness.ts": createExecHarnessSource("id"), "b.md": `More. ${text}` });
  const fields = { tasks, seedId: parent.id, harness: async () => parent };
  expect(await admitChanges({}, fields, { files, parentId: parent.id })).toHaveProperty("harness");
});

test("on the vc suite, leak-free edits pass and a leak of any task is caught", () => {
  const { search } = createVcSuite("vc", 0);
  expect(LEAK_FREE_EDITS.length).toBeGreaterThanOrEqual(20);
  expect(LEAK_FREE_EDITS.flatMap((edit) => scanEditForLeak(edit, search) ?? [])).toEqual([]);
  expect(search.flatMap(createLeakingEdits).filter((leak) => !scanEditForLeak(leak, search))).toEqual([]);
});

test("copying an instruction that every task shares is a leak", async () => {
  const identicalTasks = [..."abcdef"].map((name) => createTaskInfoFixture(name, { instruction: INSTRUCTION }));
  expect(await admitChanges({ "a.md": INSTRUCTION }, { tasks: identicalTasks })).toMatchObject(
    matchRejection(/copies/),
  );
});
