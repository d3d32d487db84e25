import { readFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { execaSync } from "execa";
import type { Script } from "../../recipe/model/scripted.ts";
import { createTempDirectory, runCli } from "./cli.ts";
import { startMockServer } from "./mock-server.ts";

/** Asks the model for a task's number, and solves those up to `threshold`. */
export const createThresholdHarness = (threshold: number, note = "") => `// ${note}
const REACH = ${threshold};
export default async function run(context: HarnessContext) {
  const { text } = await context.chat({ messages: [{ role: "user", content: context.instruction }] });
  if (Number(text) <= REACH) await context.exec("echo " + text + " > out");
}
`;

/** A threshold harness whose prompts end in `word`, by which a script can fail its requests. */
export const createFailingHarness = (threshold: number, word = "poison") =>
  createThresholdHarness(threshold).replace("context.instruction", `context.instruction + " ${word}"`);

export const respondWithTaskNumber: Script = ({ messages }) => /\d+/.exec(messages[0].content)?.[0] ?? "OK";

/** Task packages under `tasks/`, each harder than the last. */
export function createNumberedTaskFiles(length: number): Record<string, string> {
  const files = Array.from({ length }, (_, index) => index + 1).flatMap((n) => [
    [`tasks/rung${n}/task.toml`, "[agent]\ntimeout_sec = 120\n"],
    [`tasks/rung${n}/instruction.md`, `Write ${n} to the file.\n`],
    [`tasks/rung${n}/solution/solve.sh`, `#!/bin/bash\necho ${n} > /app/out\n`],
    [
      `tasks/rung${n}/tests/test.sh`,
      `#!/bin/bash\n[ "$(cat /app/out)" = ${n} ] && r=1\necho \${r:-0} > /logs/verifier/reward.txt\n`,
    ],
  ]);
  return Object.fromEntries(files);
}

/**
 * A user's directory with four tasks, a seed that solves one, and a proposer command that submits
 * `proposals` in turn. Only the model's replies are scripted.
 */
export async function createCampaignFixture(proposals: string[], script: Script = respondWithTaskNumber) {
  const cwd = createTempDirectory({
    ...createNumberedTaskFiles(4),
    "seed/harness.ts": createThresholdHarness(1),
    ...Object.fromEntries(proposals.map((source, index) => [`proposals/${index + 1}.ts`, source])),
  });
  const { baseUrl, requests } = await startMockServer(script);
  const model = ["--tasks-root", "tasks", "--model", "scripted", "--base-url", baseUrl];
  const propose = `echo x >> ${cwd}/calls; cp ${cwd}/proposals/$LORIMER_ATTEMPT.ts candidate/harness.ts`;
  const search = ["--seed", "seed", "--proposer-command", propose, "--holdout", "0", "--json"];
  return {
    cwd,
    model,
    requests,
    /** Model calls made by episodes. */
    countEpisodeRequests: () => requests.filter(({ messages }) => messages[0].content.startsWith("Write")).length,
    runCampaignCli: (args: string[] = [], env = {}) => runCli([...model, ...search, ...args], { cwd, env }),
  };
}

/** Reads a campaign's Git repository, database and snapshots. */
export function inspectStoredCampaign(cwd: string, campaignId: string) {
  const dir = join(cwd, "work", campaignId);
  const git = (...args: string[]) => execaSync("git", ["--git-dir", join(dir, "artifacts.git"), ...args]);
  const query = (sql: string) => {
    const db = new Database(join(dir, "campaign.db"));
    try {
      return db.prepare(sql).all();
    } finally {
      db.close();
    }
  };
  return { dir, git, query, readSnapshot: (name: string) => JSON.parse(readFileSync(join(dir, name), "utf8")) };
}
