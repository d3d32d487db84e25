import { join } from "node:path";
import { computeHash, mapLeaves } from "./golden.ts";
import { CAMPAIGN_COMMANDS, MODEL_FLAGS, TASK_FILES } from "./inputs.ts";
import { IMPROVED_PROMPT } from "./mock-model.ts";
import type { Project } from "./project.ts";

const PROVENANCE_FILE = ".lorimer-provenance.json";
const TWO_PACKAGES = "--tasks-root tasks --task write-1 --task write-2 --repeats 1 --workers 1";
/** A later release may add event types, as it may add keys. */
const RELEASED_EVENT_TYPES = /^(started|proposing|proposed|episode|void|step|judging|verdict|stopped)$/;

/** Each function's normalized result is pinned by the golden file of the same name. */
export const SCENARIOS: Record<string, (project: Project) => Promise<unknown>> = {
  campaign: runCampaignCommands,
  "several-arms": runSeveralArms,
  measurements: runMeasurementCommands,
  tasks: runTaskCommands,
  standalone: runStandaloneCommands,
  library: runLibraryClient,
};

/** Runs `export`, and returns its output, the provenance file and the hash of each other file. */
export async function exportCampaign(project: Project, campaignId: string) {
  const output = await project.runJson(`export ${campaignId} --out exported`);
  const files = project
    .listFiles("exported")
    .filter((name) => name !== PROVENANCE_FILE)
    .map((name) => [name, computeHash(project.readText("exported", name))]);
  return { output, files, provenance: JSON.parse(project.readText("exported", PROVENANCE_FILE)) };
}

async function runCampaignCommands(project: Project) {
  project.writeFiles(TASK_FILES);
  const command = CAMPAIGN_COMMANDS.packages;
  const dryRun = await project.runJson(`${command} --max-episodes 100 --dry-run`);
  const campaign = await project.runJson(command);
  const { campaignId } = campaign;
  const outputs = {
    dryRun,
    campaign,
    "summary.json": JSON.parse(project.readText("work", campaignId, "summary.json")),
    "population.json": JSON.parse(project.readText("work", campaignId, "population.json")),
    "log.jsonl": selectReleasedEvents(project.readLog(campaignId)),
    dryRunOfStored: await project.runJson(`resume ${campaignId} --iterations 2 --dry-run`),
    resume: await project.runJson(`resume ${campaignId}`),
    status: await project.runJson("status"),
    export: await exportCampaign(project, campaignId),
    workspace: await project.runJson(`workspace ${campaignId} --out workspace`),
  };
  project.writeFiles({ "workspace/candidate/system.md": `${IMPROVED_PROMPT}Be brief.\n` });
  return {
    ...outputs,
    submit: await project.runJson(`submit ${campaignId} workspace/candidate --hypothesis Shorter.`),
    report: await project.runJson(`report ${campaignId}`),
  };
}

async function runSeveralArms(project: Project) {
  const flags = `--arm git --arm open --suite vc-starter --task new-branch-1 --task commit-all-1 ${MODEL_FLAGS} --repeats 1 --workers 1`;
  const dryRun = await project.runJson(`${flags} --iterations 0 --dry-run`);
  const campaigns = await project.runJson(`${flags} --iterations 0`);
  const ids = campaigns.map(({ campaignId }: { campaignId: string }) => campaignId);
  return {
    dryRun,
    campaigns,
    report: await project.runJson(`report ${ids.join(" ")}`),
    bench: maskMeasurementIds(await project.runJson(`bench ${flags}`)),
    eval: maskMeasurementIds(await project.runJson(`eval --harness nop ${flags}`)),
  };
}

/** Without an arm a measurement id hashes no tool version, so `dir` pins the id. */
async function runMeasurementCommands(project: Project) {
  project.writeFiles(TASK_FILES);
  const flags = `${TWO_PACKAGES} ${MODEL_FLAGS}`;
  return {
    eval: await project.runJson(`eval --harness vanilla ${flags}`),
    evalAtCap: await project.runJson(`eval --harness vanilla ${flags} --max-episodes 1`),
    compare: await project.runJson(`compare vanilla oracle ${flags}`),
  };
}

async function runTaskCommands(project: Project) {
  project.writeFiles({ ...TASK_FILES, "tasks/write-2/solution/solve.sh": "#!/bin/bash\n" });
  const suite = "--suite vc-starter";
  const checks = await project.runJson("tasks check --tasks-root tasks --task write-1 --task write-2", [1]);
  return {
    listPackages: await project.runJson("tasks list --tasks-root tasks --holdout 0.4"),
    listGenerated: await project.runJson(`tasks list ${suite} --task new-branch --task undo-last`),
    // `problem` is prose here, and an enum in a rejected proposal.
    check: mapLeaves(checks, (value, keys) =>
      keys.at(-1) === "problem" && typeof value === "string" ? "<string>" : value,
    ),
    checkWithArm: await project.runJson(`tasks check ${suite} --task new-branch-1 --arm git`),
    start: await project.runJson(`tasks start new-branch ${suite} --out unsolved`),
    grade: await project.runJson("tasks grade new-branch unsolved"),
    startSolved: await project.runJson(`tasks start new-branch ${suite} --out solved --solved`),
    gradeSolved: await project.runJson("tasks grade new-branch solved"),
    export: await project.runJson(`tasks export ${suite} --task new-branch-1 --out packages`),
  };
}

async function runStandaloneCommands(project: Project) {
  const scores = ["1000", "1110", "0100", "1111"].flatMap((digits, iteration) =>
    [...digits].map((score, index) => `${iteration},task-${index},0,${score}\n`),
  );
  project.writeFiles({
    "scores.csv": `iteration,task,repeat,score\n${scores.join("")}`,
    "target/notes.txt": "notes\n",
  });
  const findings: { name: string }[] = await project.runJson("doctor --call --model mock-target --base-url URL");
  return {
    init: await project.runJson("init example"),
    run: await project.runJson(`run --harness vanilla --folder target ${MODEL_FLAGS} "Write 1"`),
    replay: await project.runJson("replay scores.csv"),
    replayRace: await project.runJson("replay scores.csv --strategy race"),
    // Keyed by name, so that a later release may add checks.
    doctor: Object.fromEntries(findings.map((finding) => [finding.name, finding])),
    emptyStatus: await project.runJson("status"),
    dryRunWithProblems: await project.runJson(
      `--arm jj --suite vc-starter --task new-branch-1 ${MODEL_FLAGS} --dry-run`,
      [2],
    ),
  };
}

async function runLibraryClient(project: Project) {
  project.writeFiles({ ...TASK_FILES, "seed/size.txt": "1", "submission/size.txt": "3" });
  const { exitCode, stdout, stderr } = await project.spawnNode([
    join(import.meta.dirname, "library-client.ts"),
    project.getEntryPoints().library,
    project.model.baseUrl,
  ]);
  if (exitCode !== 0) throw new Error(`library-client.ts exited with ${exitCode}:\n${stderr}`);
  const results = JSON.parse(stdout);
  return { ...results, events: selectReleasedEvents(results.events) };
}

function selectReleasedEvents(events: { type: string }[]) {
  return events.filter(({ type }) => RELEASED_EVENT_TYPES.test(type));
}

/** With an arm, a measurement id hashes the machine's Git version. */
function maskMeasurementIds(output: unknown): unknown {
  return mapLeaves(output, (value) =>
    typeof value === "string" ? value.replace(/eval-[0-9a-f]{12}/, "eval-<hash>") : value,
  );
}
