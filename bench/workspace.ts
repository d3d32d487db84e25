/** Times the proposer's workspace on a synthetic campaign of 10,000 episodes, of 8 commands each. */
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { buildEvidencePrompt } from "../recipe/proposer/evidence-prompt.ts";
import { grepDirectory } from "../recipe/proposer/grep.ts";
import { ProposerWorkspacePool } from "../recipe/proposer/workspace.ts";
import { createLargeEvidenceFixture, createProposeRequestFixture } from "../test/support/evidence.ts";

const scratchDir = mkdtempSync(join(tmpdir(), "lorimer-bench-"));
const campaign = createLargeEvidenceFixture(101, 25, 8);
const workspaces = new ProposerWorkspacePool(scratchDir);

// Each episode is read from a file and parsed, as a campaign's are.
const record = join(scratchDir, "episode.json");
writeFileSync(record, JSON.stringify(campaign.episode(0, campaign.history[0].samples[0])));
const episode = () => JSON.parse(readFileSync(record, "utf8"));
const createRequestAfter = (steps: number) =>
  createProposeRequestFixture({ ...campaign, episode, history: campaign.history.slice(0, steps) });

async function printTiming(name: string, callback: () => Promise<unknown>) {
  const delay = monitorEventLoopDelay({ resolution: 1 });
  const [start, cpuBefore] = [performance.now(), process.cpuUsage()];
  delay.enable();
  await callback();
  await new Promise((resolve) => setTimeout(resolve, 2));
  delay.disable();
  const { user, system } = process.cpuUsage(cpuBefore);
  const [wall, cpu, stall] = [performance.now() - start, (user + system) / 1e3, delay.max / 1e6];
  console.log(`${name}: ${wall.toFixed(0)} ms, ${cpu.toFixed(0)} ms CPU, longest stall ${stall.toFixed(0)} ms`);
}

try {
  await printTiming("first workspace, 10,000 episodes", () =>
    workspaces.withTemporaryProposerWorkspace(createRequestAfter(100), "", async () => {}),
  );
  await printTiming("next workspace, 100 more", () =>
    workspaces.withTemporaryProposerWorkspace(createRequestAfter(101), "", async () => {}),
  );
  const request = createRequestAfter(101);
  await workspaces.withTemporaryProposerWorkspace(request, "", ({ dir }) =>
    printTiming("search of every file", () =>
      grepDirectory({ dir, pattern: "wrong-\\w+", glob: "**" }, request.signal),
    ),
  );
  await printTiming("single call's prompt", () => buildEvidencePrompt(request, 100_000));
} finally {
  rmSync(scratchDir, { recursive: true });
}
