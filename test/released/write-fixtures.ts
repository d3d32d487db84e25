// Writes test/fixtures/released/ by running a built checkout of a released commit.
//
//   node test/released/write-fixtures.ts campaigns CHECKOUT
//   node test/released/write-fixtures.ts golden CHECKOUT [NAME...]
//
// `campaigns` writes the archives of CHECKOUT's database format (5fe5a8f: 1, 37a1fb2: 2). It needs
// GNU tar. `golden` writes the named golden files, or all, and reads the archives: run it last, on
// 37a1fb2. NAME is a file name in golden/ without `.json`; `campaign-ids` needs jj and but on PATH.
// Never run either on unreleased code to make a failing test pass.
import { deepStrictEqual } from "node:assert";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname } from "node:path";
import { setTimeout } from "node:timers/promises";
import Database from "better-sqlite3";
import { execa } from "execa";
import {
  ARCHIVE_SPECS,
  type ArchiveSpec,
  extractArchive,
  FORMATS,
  getArchiveName,
  getArchivePath,
  getFinalResult,
  patchGitVersion,
  readStoredCampaign,
} from "./archives.ts";
import { getCampaignId, ID_CASES } from "./campaign-ids.ts";
import { getGoldenPath, normalizeOutput } from "./golden.ts";
import { CAMPAIGN_COMMANDS, TASK_FILES } from "./inputs.ts";
import { getProposerTurn, PROPOSER_CALLS } from "./mock-model.ts";
import { Project } from "./project.ts";
import { SCENARIOS } from "./scenarios.ts";

const MAX_LINE_LENGTH = 400;
const POLL_INTERVAL_MS = 5;

const [mode, checkout = "", ...selectedNames] = process.argv.slice(2);
if (mode === "campaigns" && checkout) {
  for (const spec of ARCHIVE_SPECS) await writeArchive(spec);
} else if (mode === "golden" && checkout) {
  await writeGoldenFiles();
} else {
  console.error("usage: write-fixtures.ts campaigns CHECKOUT | golden CHECKOUT [NAME...]");
  process.exitCode = 2;
}

async function writeArchive(spec: ArchiveSpec): Promise<void> {
  await using project = await Project.create(checkout);
  if (spec.suite === "packages") project.writeFiles(TASK_FILES);
  if (spec.state === "finished") await project.runCli(CAMPAIGN_COMMANDS[spec.suite]);
  else await interruptCampaign(project, spec);
  const [campaignId = ""] = readdirSync(project.resolvePath("work"));
  await assertNoMachineDetails(project, campaignId);
  const { stdout: archive } = await execa(
    "tar",
    ["-cz", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "."],
    { cwd: project.directory, encoding: "buffer", stripFinalNewline: false },
  );
  // Opening the database checkpoints its WAL, so read the format only after archiving.
  const database = new Database(project.resolvePath("work", campaignId, "campaign.db"));
  const format = database.pragma("user_version", { simple: true }) as number;
  database.close();
  writeFixture(getArchivePath(getArchiveName(format, spec)), archive);
}

/** Stops the packages campaign mid-gate with SIGKILL, which leaves a WAL; the others with SIGINT. */
async function interruptCampaign(project: Project, { suite, state }: ArchiveSpec): Promise<void> {
  let isStalled = false;
  project.model.shouldStall = (request) => {
    isStalled ||=
      state === "mid-gate" ? countGateEpisodes(project) >= 2 : getProposerTurn(request) === PROPOSER_CALLS.length - 1;
    return isStalled;
  };
  const subprocess = project.spawnCli(CAMPAIGN_COMMANDS[suite]);
  while (!(suite === "demo" ? countGateEpisodes(project) >= 2 : isStalled)) {
    const result = await Promise.race([subprocess, setTimeout(POLL_INTERVAL_MS)]);
    if (result) throw new Error(`the ${suite} campaign exited before ${state}:\n${result.stderr}`);
  }
  subprocess.kill(suite === "packages" && state === "mid-gate" ? "SIGKILL" : "SIGINT");
  await subprocess;
}

function countGateEpisodes(project: Project): number {
  const work = project.resolvePath("work");
  const [campaignId] = existsSync(work) ? readdirSync(work) : [];
  if (!campaignId || !existsSync(project.resolvePath(work, campaignId, "log.jsonl"))) return 0;
  return project.readLog(campaignId).filter((event) => event.episode?.phase === "gate").length;
}

/** Throws if a file or a Git object contains the checkout's path, the home path or the host name. */
async function assertNoMachineDetails(project: Project, campaignId: string): Promise<void> {
  const details = [project.checkout, homedir(), hostname()];
  const pattern = new RegExp(`(?<!\\w)(${details.map(RegExp.escape).join("|")})(?!\\w)`);
  const gitDirectory = project.resolvePath("work", campaignId, "artifacts.git");
  const objects = await execa({ cwd: gitDirectory })`git cat-file --batch --batch-all-objects`;
  const contents = project
    .listFiles(".")
    .filter((name) => !name.includes("/objects/"))
    .map((name) => [name, readFileSync(project.resolvePath(name), "latin1")] as const);
  for (const [name, content] of [...contents, [gitDirectory, objects.stdout] as const]) {
    const match = pattern.exec(content);
    if (match) throw new Error(`${name} contains the machine-specific string "${match[0]}"`);
  }
}

async function writeGoldenFiles(): Promise<void> {
  for (const [name, runScenario] of Object.entries(SCENARIOS)) {
    await writeGolden(name, async (project) => normalizeOutput(await runScenario(project), project));
  }
  await writeGolden("library-types", async (project) => {
    const declarations = project.readText(project.getEntryPoints().types);
    return declarations.match(/(?<=[{,]\s*(type )?)\w+(?=\s*[,}])/g)?.sort();
  });
  await writeGolden("campaign-ids", async () => {
    const ids: Record<string, string | null> = {};
    for (const [name, idCase] of Object.entries(ID_CASES)) {
      await using project = await Project.create(checkout);
      ids[name] = await getCampaignId(project, idCase);
      if (!ids[name]) throw new Error(`the dry run of case "${name}" printed no campaignId`);
    }
    return ids;
  });
  for (const [suite, command] of Object.entries(CAMPAIGN_COMMANDS)) {
    await writeGolden(`uninterrupted.${suite}`, async (project) => {
      project.writeFiles(TASK_FILES);
      return getFinalResult(project, await project.runJson(command));
    });
  }
  for (const spec of ARCHIVE_SPECS) {
    await writeGolden(`stored.${spec.suite}.${spec.state}`, async () => {
      const [first, ...others] = await Promise.all(FORMATS.map((format) => inspectArchive(format, spec)));
      // The formats share one golden file. If the demo's interruption points differ, archive again.
      for (const other of others) deepStrictEqual(other, first);
      return first;
    });
  }
}

async function inspectArchive(format: number, spec: ArchiveSpec) {
  await using project = await Project.create(checkout);
  const campaignId = await extractArchive(project, getArchiveName(format, spec));
  const outputs = await readStoredCampaign(project, campaignId);
  if (spec.suite === "demo") await patchGitVersion(project, campaignId);
  const { spend } = await project.runJson(CAMPAIGN_COMMANDS[spec.suite]);
  return { finalTargetCallCount: spend.target.calls, outputs };
}

async function writeGolden(name: string, collect: (project: Project) => Promise<unknown>) {
  if (selectedNames.length > 0 && !selectedNames.includes(name)) return;
  await using project = await Project.create(checkout);
  writeFixture(getGoldenPath(name), `${formatJson(await collect(project))}\n`);
}

/** Like `JSON.stringify` with indentation, but keeps each value that fits on one line. */
function formatJson(value: unknown, indent = ""): string {
  const line = JSON.stringify(value);
  if (line.length <= MAX_LINE_LENGTH || typeof value !== "object" || value === null) return line;
  const isArray = Array.isArray(value);
  const members = Object.entries(value).map(([key, item]) => {
    const prefix = isArray ? "" : `${JSON.stringify(key)}: `;
    return `${indent} ${prefix}${formatJson(item, `${indent} `)}`;
  });
  return `${isArray ? "[" : "{"}\n${members.join(",\n")}\n${indent}${isArray ? "]" : "}"}`;
}

function writeFixture(path: string, content: string | Uint8Array): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  console.log(`Wrote ${path}`);
}
