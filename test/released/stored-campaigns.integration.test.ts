import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import {
  ARCHIVES,
  extractArchive,
  getFinalResult,
  patchGitVersion,
  patchLocations,
  readStoredCampaign,
} from "./archives.ts";
import { findDifferences, readGolden } from "./golden.ts";
import { CAMPAIGN_COMMANDS } from "./inputs.ts";
import { getProposerTurn, isEpisodeStart, PROPOSER_CALLS } from "./mock-model.ts";
import { Project } from "./project.ts";

describe.each(ARCHIVES)("$name", ({ name, suite, state }) => {
  const { outputs, finalTargetCallCount } = readGolden(`stored.${suite}.${state}`);

  it("is listed, reported and exported as in the release", async () => {
    await using project = await Project.create();
    const campaignId = await extractArchive(project, name);
    expect(findDifferences(outputs, await readStoredCampaign(project, campaignId))).toEqual([]);

    const markdown = await project.runCli(`report ${campaignId}`);
    const html = project.readText("report.html");
    expect(markdown).toMatch(/^# /m);
    expect(html).toMatch(/^<!doctype html>/i);
    const [{ seedId, candidates }] = outputs.report.campaigns;
    for (const id of [campaignId, seedId, ...candidates.map(({ id }: { id: string }) => id)]) {
      expect(markdown).toContain(id);
      expect(html).toContain(id);
    }
  });

  it.each(["resume", "the original command"])("is continued by %s", async (method) => {
    await using project = await Project.create();
    const campaignId = await extractArchive(project, name);
    // Patching checkpoints the WAL. The original command on packages opens the database as archived.
    if (suite === "demo") await patchGitVersion(project, campaignId);
    if (method === "resume") patchLocations(project, campaignId);
    const storedEventCount = project.readLog(campaignId).length;

    const command = method === "resume" ? `resume ${campaignId}` : CAMPAIGN_COMMANDS[suite];
    const summary = await project.runJson(command);

    const expected = readGolden(`uninterrupted.${suite}`);
    expect(findDifferences(expected, getFinalResult(project, summary))).toEqual([]);
    expect(summary.campaignId).toBe(campaignId);
    expect(readdirSync(project.resolvePath("work"))).toEqual([campaignId]);

    const remainingEpisodeCount = expected.episodes.total - outputs.status[0].episodes;
    const newEvents = project.readLog(campaignId).slice(storedEventCount);
    expect(remainingEpisodeCount > 0).toBe(state !== "finished");
    expect(newEvents.filter(({ type }) => type === "episode")).toHaveLength(remainingEpisodeCount);
    expect(summary.spend.target.calls).toBe(finalTargetCallCount);
    if (suite === "demo") return;

    const { requests } = project.model;
    expect(requests.filter(isEpisodeStart)).toHaveLength(remainingEpisodeCount);
    if (state === "finished") expect(requests).toEqual([]);
    // The release stored every turn of the interrupted attempt but the last. They replay whatever the prompt's wording.
    const proposerTurns = requests.map(getProposerTurn).filter((turn) => turn !== null);
    expect(proposerTurns).toEqual(state === "mid-proposal" ? [PROPOSER_CALLS.length - 1] : []);
  });
});
