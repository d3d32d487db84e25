import { expect, test } from "vitest";
import type { CampaignReport } from "../../recipe/report/json-formats.ts";
import { buildReportDataForCampaigns } from "../../recipe/report/report-data.ts";
import { createNumberedNames, createTasksFromNames } from "../support/recorded-campaign.ts";
import { recordTempCampaign } from "../support/report-fixtures.ts";

const readCampaignReport = (directory: string) =>
  buildReportDataForCampaigns([directory]).campaigns[0] as CampaignReport;

test("includes both scores of each gate, each diff, and the search failures", async () => {
  const report = readCampaignReport(await recordTempCampaign({ passRates: [0, 1, 0] }));
  const gates = report.timeline.map(({ spent, gate }) => [spent, gate?.candidate.reward, gate?.incumbent.reward]);
  expect(gates).toEqual([
    [20, 0, 0],
    [36, 1, 0],
    [52, 0, 1],
  ]);
  expect(report.population[3]?.diff).toContain("-1\n+0\n");
  expect(report.failures[0]).toMatchObject({ episodes: 20, seed: 12, served: 0 });
  expect(report.verdictByTask[0]).toMatchObject({ seed: { reward: 0 }, served: { reward: 1 } });
  expect(report.graphs[0]?.actual).toContain("* actual");
});

test("pairs a failure of the seed with a pass of the served harness on the same search task", async () => {
  const { contrast, seedId, servedId } = readCampaignReport(await recordTempCampaign({ passRates: [1, 0] }));
  expect(contrast.failing).toMatchObject({ harnessId: seedId, task: "task-1", reward: 0 });
  expect(contrast.passing).toMatchObject({ harnessId: servedId, task: "task-1", reward: 1 });
  expect(contrast.passing?.entries[0]?.text).toBe("Working on task-1: plain");
});

test("gives no score to a candidate that ran only some of the tasks", async () => {
  const header = { strategy: "race" as const, tasks: createTasksFromNames(createNumberedNames("task", 12)) };
  const { timeline } = readCampaignReport(await recordTempCampaign({ passRates: [1, 0, 0], header }));
  const partial = timeline.filter(({ kind }) => kind === "drop" || kind === "promising");
  expect(partial.length).toBeGreaterThan(0);
  expect(partial.filter(({ gate }) => gate)).toEqual([]);
});
