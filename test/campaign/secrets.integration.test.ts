import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, it } from "vitest";
import { toRedactedJson } from "../../recipe/store/redacted-json.ts";
import { createSecretRedactor, findSecretEnvVariables } from "../../recipe/util/redaction.ts";
import { createCampaignFixture, createThresholdHarness, respondWithTaskNumber } from "../support/campaign-fixture.ts";
import { runCli } from "../support/cli.ts";
import { createScriptedGateway, respondWithJson } from "../support/mock-server.ts";

const signal = new AbortController().signal;
const hello = { messages: [{ role: "user", content: "hello" }] };

it.each([
  [400, "x", "max_tokens must be x or less", "400 max_tokens must be x or less"],
  [401, "horse", "Wrong key horse for horses", "401 Wrong key [key] for horses"],
])("quotes a %i that contains the key %s", async (status, apiKey, message, quoted) => {
  const script = respondWithJson(status, { error: { message } });
  const { gateway } = await createScriptedGateway(script, { endpoint: { apiKey } });
  const result = await gateway.chat(hello, { signal }).catch((error) => error);
  expect(result.reason ?? result.message).toContain(quoted);
});

it("stores no short key that a server echoes", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)], (request) =>
    respondWithTaskNumber(request) === "4" ? request.headers.authorization : respondWithTaskNumber(request),
  );
  const run = await runCampaignCli(["--iterations", "1"], { OPENAI_API_KEY: "sk-1234" });
  expect(run.exitCode, run.stderr).toBe(0);
  const stored = readdirSync(join(cwd, "work"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "latin1"))
    .join("");
  expect(stored.includes(`Bearer \${OPENAI_API_KEY}`)).toBe(true);
  expect(stored.includes("sk-1234")).toBe(false);
});

it("does not redact the lookup keys of a resume, even if a secret equals one", async () => {
  const { cwd, runCampaignCli } = await createCampaignFixture([createThresholdHarness(4)]);
  const env = { SECRET_FOLDER: basename(cwd) };
  const { campaignId } = JSON.parse((await runCampaignCli(["--iterations", "0"], env)).stdout);
  expect((await runCli(["resume", campaignId], { cwd, env })).exitCode).toBe(0);
  const record = { samples: [{ task: "db1234" }], reason: "db1234", agentKwarg: { id: "db1234" } };
  expect(
    JSON.parse(toRedactedJson(record, createSecretRedactor(findSecretEnvVariables({ PASSWORD: "db1234" })))),
  ).toEqual({
    samples: [{ task: "db1234" }],
    reason: `\${PASSWORD}`,
    agentKwarg: { id: `\${PASSWORD}` },
  });
});
