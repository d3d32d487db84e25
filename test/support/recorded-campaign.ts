import { basename } from "node:path";
import { randomLcg } from "d3-random";
import { type SettingsInput, settingsSchema } from "../../recipe/campaign/settings.ts";
import { createHarness } from "../../recipe/harness/harness.ts";
import { NO_SPEND } from "../../recipe/model/ledger.ts";
import { runSearchLoop } from "../../recipe/search/loop.ts";
import { runPairedComparison } from "../../recipe/search/paired-comparison.ts";
import type { EpisodeRequest, SearchPorts } from "../../recipe/search/ports.ts";
import type { CampaignHeader } from "../../recipe/store/rows.ts";
import { CampaignStore } from "../../recipe/store/store.ts";

/** In a simulated campaign, a harness passes an episode with the probability in its `pass-rate.txt`. */
export interface CampaignSimulationOptions {
  /** One candidate is proposed for each element. */
  passRates: number[];
  /** Inserted into every field that a model or a task controls. */
  text?: string;
  /** The cost of one episode. */
  usd?: number | null;
  heldOut?: string[];
  commitStep?: SearchPorts["commitStep"];
}

export interface RecordedCampaignOptions extends CampaignSimulationOptions {
  header?: Partial<CampaignHeader>;
  settings?: SettingsInput;
  seedFiles?: Record<string, string>;
}

export const createNumberedNames = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${prefix}-${index + 1}`);
export const createTasksFromNames = (names: string[]) => names.map((name) => ({ name, family: name }));

/** Opens a new campaign in `directory`, whose seed never passes. The caller must close the store. */
export async function createCampaignStoreFixture(
  directory: string,
  options: Omit<RecordedCampaignOptions, "passRates"> = {},
): Promise<CampaignStore> {
  const files = { "harness.ts": "export default async () => {};\n", "pass-rate.txt": "0\n" };
  const entries = Object.entries({ ...files, ...options.seedFiles });
  const seed = createHarness(new Map(entries.map(([path, text]) => [path, Buffer.from(text)])));
  const header: CampaignHeader = {
    createdAt: "2027-01-02T03:04:05.000Z",
    identity: {},
    versions: { git: "2.50.0" },
    settings: settingsSchema.parse({ work: directory, ...options.settings }),
    seedId: seed.id,
    arm: "git",
    suite: "simulated",
    model: "target-model",
    proposerModel: "proposer-model",
    objective: "reward",
    strategy: "full",
    tasks: createTasksFromNames(createNumberedNames("task", 4)),
    scripted: true,
    ...options.header,
  };
  const store = CampaignStore.open(directory, (text) => text);
  store.recordRunStart(basename(directory), header, [seed]);
  await store.repairArtifactRepository();
  return store;
}

/** Records a finished campaign in `directory`, and returns `directory`. */
export async function recordSimulatedCampaign(directory: string, options: RecordedCampaignOptions): Promise<string> {
  const store = await createCampaignStoreFixture(directory, options);
  try {
    await runSimulatedCampaign(store, options);
    store.setCampaignStatus({ state: "finished", reason: "all its iterations are done" });
  } finally {
    store.close();
  }
  return directory;
}

/** Runs the real search loop and verdict on simulated episodes, and records both in `store`. */
export async function runSimulatedCampaign(store: CampaignStore, options: CampaignSimulationOptions): Promise<void> {
  const { passRates, text = "plain", usd = 0.01, heldOut = createNumberedNames("held", 6) } = options;
  const { seedId, tasks, strategy, objective } = store.getCampaignHeader();
  const runEpisode = createEpisodeSimulator(store, { text, usd });
  const ports: SearchPorts = {
    runEpisode,
    commitStep: options.commitStep ?? ((step) => store.commitStep(step)),
    async propose({ attempt, parentId }) {
      const files = new Map(store.getHarness(parentId).files);
      files.set("pass-rate.txt", Buffer.from(`${passRates[attempt - 1]}\n`));
      files.set("notes.md", Buffer.from(`Attempt ${attempt}\n${text}\n`));
      const harness = createHarness(files);
      const base = { attempt, parentId, hypothesis: `Idea ${attempt}: ${text}`, tokens: 0, usd };
      return store.recordProposal({ ...base, kind: "candidate", id: harness.id }, harness);
    },
  };
  const caps = { episodes: null, tokens: null, usd: null };
  const constants = { repeats: 2, caps, verdictEpisodes: 0, lookahead: 0 };
  const settings = { seedId, tasks, strategy, objective, iterations: passRates.length, ...constants };
  await runSearchLoop({ ports, settings, history: store.listCommittedSteps() });
  const servedId = store.getServedHarnessId();
  if (servedId !== seedId && heldOut.length > 0) {
    const round = { round: store.listVerdicts().length, repeats: 2 };
    const comparison = { a: seedId, b: servedId, tasks: createTasksFromNames(heldOut) };
    const verdict = await runPairedComparison({ runEpisode, ...comparison, ...round });
    store.recordVerdict({ ...round, servedId, on: "held-out", uses: 1, verdict, familiar: null });
  }
  const calls = store.getCampaignCounts().episodes.total;
  const usage = { calls, inputTokens: 900 * calls, outputTokens: 100 * calls };
  const target = { ...NO_SPEND.target, ...usage, usd: usd === null ? null : usd * calls };
  store.persistReservationSettlement(0, { ...NO_SPEND, target });
}

function createEpisodeSimulator(store: CampaignStore, { text, usd }: { text: string; usd: number | null }) {
  const random = randomLcg(0.5);
  const passRates = new Map<string, number>();
  return async ({ partnerId, ...key }: EpisodeRequest) => {
    const { harnessId, task } = key;
    const passRate = passRates.get(harnessId) ?? Number(store.getHarness(harnessId).files.get("pass-rate.txt") ?? 0);
    passRates.set(harnessId, passRate);
    const reward = Number(random() < passRate);
    const failureClass = key.repeat % 2 === 0 ? "GRAPH_WRONG" : `OTHER ${text}`;
    const cost = { calls: 1, tokens: 1000, usd, seconds: 2, commands: 3, toolCalls: { git: 3 } };
    const termination = { outcome: "finished" as const, error: null };
    const row = { ...key, ...cost, ...termination, reward, failureClass: reward ? null : failureClass };
    const step = {
      step_id: 1,
      source: "agent" as const,
      message: `Working on ${task}: ${text}`,
      tool_calls: [{ tool_call_id: "1", function_name: text, arguments: { command: text } }],
      observation: { results: [{ content: text }] },
    };
    store.recordEpisode(row, {
      report: `${reward ? "Passed" : "Failed"} ${task}: ${text}`,
      trajectory: { schema_version: "ATIF-v1.7", agent: { name: "a", version: "1" }, steps: [step] },
      graphs: reward ? undefined : { expected: `* expected\n* ${text}`, actual: `* actual\n* ${text}` },
    });
    return row;
  };
}
