// Each test edits a copy of the built package, as a later release would, and repeats a command.
import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { extractArchive, patchGitVersion } from "./archives.ts";
import { readGolden } from "./golden.ts";
import { CAMPAIGN_COMMANDS, TASK_FILES } from "./inputs.ts";
import { isEpisodeStart } from "./mock-model.ts";
import { CURRENT_CHECKOUT, Project } from "./project.ts";

type Edit = [path: string, pattern: RegExp, replacement: string];

const SEED_COMMENT: Edit = ["seeds/vanilla/harness.ts", /$/, "// A new comment.\n"];
const GUIDE_TEXT: Edit = ["arms/git/guide/SKILL.md", /$/, "\nA new sentence.\n"];
const POLICY_TEXT: Edit = ["arms/git/policy.md", /^/, "A new sentence. "];
const INSTRUCTION_TEXT: Edit = ["dist/recipe/vc/scenario/instruction.js", /The repository in/, "The Git repository in"];
const DEFAULT_VALUES: Edit[] = [
  ["dist/recipe/episode/episode.js", /turns: \d+/, "turns: 777"],
  ["dist/recipe/campaign/settings.js", /repeats: \d+/, "repeats: 5"],
  ["dist/recipe/campaign/settings.js", /iterations: \d+/, "iterations: 9"],
  ["dist/recipe/campaign/settings.js", /strategy: "\w+"/, 'strategy: "reef"'],
  ["dist/recipe/campaign/settings.js", /seed: "\w+"/, 'seed: "terminal"'],
  ["dist/recipe/task/split.js", /(DEFAULT_HOLDOUT_FRACTION =) [\d.]+/, "$1 0.8"],
  ["dist/recipe/vc/suite.js", /: "reward",/, ': "reward-then-cost",'],
];
const HARMLESS_EDITS = [SEED_COMMENT, GUIDE_TEXT, POLICY_TEXT, INSTRUCTION_TEXT, ...DEFAULT_VALUES];
const REPOSITORY_CONTENT: Edit = ["dist/recipe/vc/catalog.js", /\/\$\{randomSeed\}`/, "/v2/$${randomSeed}`"];

const STARTER_COMMAND = "--demo --suite vc-starter";

function createMismatch(difference: string) {
  return { exitCode: 2, stderr: expect.stringMatching(`cannot continue.*: ${difference}.*--new`) };
}

async function createUpgradableProject() {
  const checkout = mkdtempSync(join(tmpdir(), "release-"));
  for (const name of ["package.json", "dist", "recipe", "seeds", "arms", "tasks"]) {
    cpSync(join(CURRENT_CHECKOUT, name), join(checkout, name), { recursive: true });
  }
  symlinkSync(join(CURRENT_CHECKOUT, "node_modules"), join(checkout, "node_modules"));
  const project = await Project.create(checkout);
  onTestFinished(async () => {
    await project[Symbol.asyncDispose]();
    rmSync(checkout, { recursive: true });
  });
  const applyEdits = (edits: Edit[]) => {
    for (const [path, pattern, replacement] of edits) {
      const source = readFileSync(join(checkout, path), "utf8");
      expect(source, path).toMatch(pattern);
      writeFileSync(join(checkout, path), source.replace(pattern, replacement));
    }
  };
  /** Stores a campaign without episodes, and returns the dry run that continues it. */
  const storeCampaign = async (command: string) => {
    await project.runJson(`${command} --max-episodes 1`);
    const dryRun = await project.runJson(`${command} --dry-run`);
    expect(dryRun.resumes).not.toBeNull();
    return dryRun;
  };
  return { project, checkout, applyEdits, storeCampaign };
}

describe("a campaign that 0.1.0 left in a gate", () => {
  it.each([
    [1, "packages"],
    [2, "packages"],
    [2, "demo"],
  ] as const)("continues in format %i on %s after built-in inputs change", async (format, suite) => {
    const { project, applyEdits } = await createUpgradableProject();
    const campaignId = await extractArchive(project, `format-${format}.${suite}.mid-gate`);
    if (suite === "demo") await patchGitVersion(project, campaignId);
    const [{ episodes: storedEpisodeCount }] = await project.runJson("status");
    applyEdits(HARMLESS_EDITS);

    const summary = await project.runJson(CAMPAIGN_COMMANDS[suite]);

    const { seedId, servedId, episodes } = readGolden(`uninterrupted.${suite}`);
    expect(summary).toMatchObject({ campaignId, state: "finished", seedId, servedId, episodes });
    expect(readdirSync(project.resolvePath("work"))).toEqual([campaignId]);
    const expectedRequestCount = suite === "demo" ? 0 : episodes.total - storedEpisodeCount;
    expect(project.model.requests.filter(isEpisodeStart)).toHaveLength(expectedRequestCount);
    expect(await project.runJson(`resume ${campaignId}`)).toEqual(summary);
    expect(await project.runJson(CAMPAIGN_COMMANDS[suite])).toEqual(summary);
  });

  it("exits 2 and names --new when the generated repositories change", async () => {
    const { project, applyEdits } = await createUpgradableProject();
    const campaignId = await extractArchive(project, "format-2.demo.mid-gate");
    await patchGitVersion(project, campaignId);
    applyEdits([REPOSITORY_CONTENT]);
    for (const command of [CAMPAIGN_COMMANDS.demo, `resume ${campaignId}`]) {
      expect(await project.spawnCli(command)).toMatchObject({
        exitCode: 2,
        stderr: expect.stringMatching(/tasks \(.*--new/),
      });
    }
    expect(readdirSync(project.resolvePath("work"))).toEqual([campaignId]);
  });

  it("continues when incidental files appear", async () => {
    await using project = await Project.create();
    const campaignId = await extractArchive(project, "format-2.packages.mid-gate");
    const [task] = readdirSync(project.resolvePath("tasks"));
    project.writeFiles({ [`tasks/${task}/tests/.DS_Store`]: "x", [`tasks/${task}/solution/.solve.sh.swp`]: "x" });
    expect(await project.runJson(CAMPAIGN_COMMANDS.packages)).toMatchObject({ campaignId, state: "finished" });
  });

  it("exits 2 when a task edit cannot be distinguished from a change to an incidental file", async () => {
    await using project = await Project.create();
    await extractArchive(project, "format-2.packages.mid-gate");
    project.writeFiles({ "tasks/write-1/tests/.DS_Store": "x", "tasks/write-1/instruction.md": "Write 1.\n" });
    expect(await project.spawnCli(`${CAMPAIGN_COMMANDS.packages} --dry-run`)).toMatchObject(createMismatch("tasks"));
  });

  it("is not continued by a command that selects another held-out scenario", async () => {
    await using project = await Project.create();
    const campaignId = await extractArchive(project, "format-2.demo.mid-gate");
    await patchGitVersion(project, campaignId);
    const flags = "--task drop-last-1 --task new-branch-2 --task branch-and-commit --dry-run";
    expect((await project.runJson(`${CAMPAIGN_COMMANDS.demo} ${flags}`)).resumes).toBeNull();
    expect(await project.spawnCli(`resume ${campaignId} ${flags}`)).toMatchObject(createMismatch("tasks"));
  });
});

describe("a campaign of this release", () => {
  it.each([
    ["seed", [SEED_COMMENT], /seed \(harness.ts\).*--new/],
    ["guide", [GUIDE_TEXT], /guide \(guide\/SKILL.md\).*--new/],
    ["policy", [POLICY_TEXT], /arm policy.*--new/],
    ["task wording", [INSTRUCTION_TEXT], /^$/],
    ["defaults", DEFAULT_VALUES, /^$/],
  ])("keeps its id, seed and size when the built-in %s changes", async (_, edits, warning) => {
    const { project, applyEdits, storeCampaign } = await createUpgradableProject();
    const before = await storeCampaign(STARTER_COMMAND);
    applyEdits(edits);
    const { stdout, stderr } = await project.spawnCli(`${STARTER_COMMAND} --dry-run --json`);
    expect(JSON.parse(stdout)).toEqual(before);
    expect(stderr).toMatch(warning);
    const fresh = await project.runJson(`${STARTER_COMMAND} --dry-run --new`);
    expect(fresh.campaignId).not.toContain(before.campaignId);
  });

  it("gives the model its stored policy", async () => {
    const { project, applyEdits } = await createUpgradableProject();
    const command = "--suite vc-starter --task commit-all --model mock-target --base-url URL --iterations 0";
    await project.runJson(`${command} --max-episodes 1`);
    applyEdits([POLICY_TEXT]);
    const getPrompts = async (flags: string) => {
      await project.runJson(`${command} ${flags}`);
      return project.model.requests
        .splice(0)
        .filter(isEpisodeStart)
        .map(({ messages }) => JSON.stringify(messages));
    };
    const storedPrompts = await getPrompts("");
    expect(storedPrompts.length).toBeGreaterThan(0);
    expect(storedPrompts.join()).not.toContain("A new sentence.");
    expect((await getPrompts("--new")).join()).toContain("A new sentence.");
  });

  it("names the earlier campaign when a task is edited after its directory moved", async () => {
    const { project, storeCampaign } = await createUpgradableProject();
    await project.runCli("init before");
    const { campaignId } = await storeCampaign("--demo --tasks-root before/tasks");
    renameSync(project.resolvePath("before"), project.resolvePath("after"));
    project.writeFiles({ "after/tasks/total-sales/instruction.md": "Edited.\n" });
    const { stderr } = await project.spawnCli("--demo --tasks-root after/tasks --dry-run");
    expect(stderr).toContain(`${campaignId} in: tasks (total-sales)`);
  });

  it("keeps its search tasks when a scenario is added", async () => {
    const { project, checkout, storeCampaign } = await createUpgradableProject();
    const before = await storeCampaign(STARTER_COMMAND);
    for (const path of ["tasks/vc-starter/commit-all.ts", "dist/tasks/vc-starter/commit-all.js"]) {
      cpSync(join(checkout, path), join(checkout, path.replace("commit-all", "added")));
    }
    expect(await project.runJson(`${STARTER_COMMAND} --dry-run`)).toEqual(before);
    expect((await project.runJson(`${STARTER_COMMAND} --dry-run --new`)).tasks).toBe(before.tasks + 2);
  });

  it("exits 2 when the generated repositories change, and continues the campaign that --new then starts", async () => {
    const { project, applyEdits, storeCampaign } = await createUpgradableProject();
    const before = await storeCampaign(STARTER_COMMAND);
    applyEdits([REPOSITORY_CONTENT]);
    expect(await project.spawnCli(STARTER_COMMAND)).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(new RegExp(`${before.campaignId} .*tasks \\(.*--new`)),
    });
    const { campaignId } = await project.runJson(`${STARTER_COMMAND} --new --max-episodes 1`);
    expect(campaignId).not.toBe(before.campaignId);
    applyEdits([SEED_COMMENT]);
    expect((await project.runJson(`${STARTER_COMMAND} --dry-run`)).campaignId).toBe(campaignId);
  });

  it.each<[string, Edit]>([
    ["runner", ["dist/recipe/runner/registry.js", /\?\? "lorimer"/, '?? "harbor"']],
    ["limits", ["dist/recipe/runner/local.js", /stringify\(limits\)/, "stringify({ ...limits, added: 1 })"]],
    ["tasks", ["dist/recipe/task/split.js", /\? -1 : 1/, "? 1 : -1"]],
  ])("exits 2 when a release derives other %s from the same settings", async (difference, edit) => {
    const { project, applyEdits, storeCampaign } = await createUpgradableProject();
    project.writeFiles(TASK_FILES);
    const command = "--demo --tasks-root tasks";
    await storeCampaign(command);
    applyEdits([edit]);
    expect(await project.spawnCli(`${command} --dry-run`)).toMatchObject(createMismatch(difference));
  });

  it("is continued without a flag whose value has become the default", async () => {
    const { project, applyEdits, storeCampaign } = await createUpgradableProject();
    const { campaignId } = await storeCampaign(`${STARTER_COMMAND} --repeats 5`);
    applyEdits([["dist/recipe/campaign/settings.js", /repeats: \d+/, "repeats: 5"], SEED_COMMENT]);
    expect((await project.runJson(`${STARTER_COMMAND} --dry-run`)).campaignId).toBe(campaignId);
  });

  it("is continued when a secret was redacted from its stored identity", async () => {
    const { project, applyEdits } = await createUpgradableProject();
    const secret = "confidential-0123";
    const command = `${STARTER_COMMAND} --only system.md --only ${secret}`;
    const runJson = async (flags: string, env = {}) =>
      JSON.parse((await project.spawnCli(`${command} ${flags} --json`, env)).stdout);
    const { campaignId } = await runJson("--max-episodes 1", { MY_TOKEN: secret });
    expect((await runJson("--dry-run")).campaignId).toBe(campaignId);
    applyEdits([SEED_COMMENT]);
    expect((await runJson("--dry-run", { MY_TOKEN: secret })).campaignId).toBe(campaignId);
  });

  it("is named when the user edits its guide after `resume`", async () => {
    const { project, storeCampaign } = await createUpgradableProject();
    const command = `${STARTER_COMMAND} --guide guide`;
    project.writeFiles({ "guide/SKILL.md": "My guide.\n" });
    const { campaignId } = await storeCampaign(command);
    await project.runJson(`resume ${campaignId}`);
    project.writeFiles({ "guide/SKILL.md": "Edited.\n" });
    expect((await project.spawnCli(`${command} --dry-run`)).stderr).toContain(`${campaignId} in: guide`);
  });

  it("is not continued by a command that asks for something else", async () => {
    const { project, applyEdits, storeCampaign } = await createUpgradableProject();
    project.writeFiles({ "guide/SKILL.md": "My guide.\n" });
    const { campaignId } = await storeCampaign(`${STARTER_COMMAND} --guide guide`);
    // `resume` does not store --guide again, so the origin must remember that the guide is the user's.
    await project.runJson(`resume ${campaignId}`);
    await storeCampaign(`${STARTER_COMMAND} --repeats 3`);
    applyEdits([SEED_COMMENT]);
    expect((await project.runJson(`${STARTER_COMMAND} --guide guide --dry-run`)).campaignId).toBe(campaignId);
    const otherFlags = ["--seed terminal", "--task commit-all", "--random-seed 1", "--arm open", "--episode-turns 5"];
    for (const flags of ["", ...otherFlags.map((flag) => `--repeats 3 ${flag}`)]) {
      expect((await project.runJson(`${STARTER_COMMAND} ${flags} --dry-run`)).resumes, flags).toBeNull();
    }
  });

  it("ignores incidental files in the user's seed, and names an edit that starts a new campaign", async () => {
    const { project, storeCampaign } = await createUpgradableProject();
    await project.runCli("init");
    const command = "--demo --tasks-root tasks --seed harness";
    const before = await storeCampaign(command);
    project.writeFiles({ "harness/.harness.ts.swp": "x", "harness/._system.md": "x" });
    expect(await project.runJson(`${command} --dry-run`)).toEqual(before);
    project.writeFiles({ "harness/system.md": "Edited.\n" });
    const { stdout, stderr } = await project.spawnCli(`${command} --dry-run --json`);
    expect(JSON.parse(stdout).resumes).toBeNull();
    expect(stderr).toMatch(new RegExp(`new campaign.*${before.campaignId} in: seed \\(system.md\\)`));
  });
});

it("exits 2 when a release raises the revision of the campaign's arm", async () => {
  const { project, applyEdits, storeCampaign } = await createUpgradableProject();
  await storeCampaign(STARTER_COMMAND);
  applyEdits([["arms/git/arm.toml", /^/, "revision = 2\n"]]);
  expect(await project.spawnCli(STARTER_COMMAND)).toMatchObject({
    exitCode: 2,
    stderr: expect.stringMatching(/arm revision was absent and is now 2.*--new/),
  });
});
