import { describe, expect, test } from "vitest";
import { formatCampaignSummary, formatHarnessComparison } from "../../../recipe/report/terminal/summary.ts";
import { readCampaignSummary, SCRIPTED_NOTE, type Summary } from "../../../recipe/store/summary.ts";
import type { RecordedCampaignOptions } from "../../support/recorded-campaign.ts";
import { recordTempCampaign } from "../../support/report-fixtures.ts";

async function createSummaryFixture(options: RecordedCampaignOptions) {
  const directory = await recordTempCampaign(options, "my work/c1");
  const summary = readCampaignSummary(directory) as Summary;
  const formatSummary = (overrides: Partial<Summary> = {}) =>
    formatCampaignSummary({ ...summary, ...overrides }, directory, "./run.sh");
  return { directory, summary, formatSummary };
}

test("a hypothesis cannot add a line to the summary", async () => {
  const { formatSummary } = await createSummaryFixture({ passRates: [0], text: "\nBetter: forged\x1b[2J" });
  expect(formatSummary()).toContain("Idea 1: Better: forged\n");
  expect(formatSummary()).not.toMatch(/^Better/m);
});

describe("formatCampaignSummary", () => {
  test("shows the candidates' statuses, the verdict, the cost and commands with the quoted directory", async () => {
    const { directory, summary, formatSummary } = await createSummaryFixture({ passRates: [0, 1] });
    const [lost, won] = summary.candidates;
    expect(formatSummary()).toContain(`${lost?.id}  not served: `);
    expect(formatSummary()).toContain(`${won?.id}  served: `);
    expect(formatSummary()).toMatch(
      /^Better: the served harness beats the seed on 6 held-out tasks, \+100\.0 points \(95% interval \+\d+\.\d to \+100\.0\)\.$/m,
    );
    expect(formatSummary()).toContain("these tasks only: held-1, held-2");
    expect(formatSummary()).toMatch(/^total +60 +54,000 +6,000 +\$0\.60$/m);
    expect(formatSummary()).toContain(SCRIPTED_NOTE);
    expect(formatSummary()).toContain(`./run.sh export '${directory}' --out`);
    expect(formatSummary({ scripted: false })).not.toContain(SCRIPTED_NOTE);
  });

  test("shows a verdict's caveats and the episode count for a conclusive result", async () => {
    const { summary, formatSummary } = await createSummaryFixture({ passRates: [1] });
    const conclusive = summary.verdict as NonNullable<Summary["verdict"]>;
    const caveats = { result: "inconclusive", on: "search", uses: 3, episodesToSettle: 1234 } as const;
    const text = formatSummary({ verdict: { ...conclusive, ...caveats, familiar: conclusive } });
    expect(text).toContain("Inconclusive: the served harness cannot be told from the seed");
    expect(text).toContain("No task was held out");
    expect(text).toContain("served 3 verdicts");
    expect(text).toContain("About 1,200 episodes");
    expect(text).toContain("searched scenarios, which decide nothing: better");
    expect(formatSummary({ verdict: { ...conclusive, result: "worse" } })).not.toContain("export");
    const cheaper = { ...conclusive, ...caveats, cost: { ...conclusive.cost, result: "better" as const } };
    expect(formatSummary({ verdict: cheaper })).toMatch(/^Inconclusive: .*; it uses fewer tokens\.$/m);
    expect(formatHarnessComparison({ ...conclusive, scripted: false }, "old", "new")).toMatch(
      /^Better: new beats old on 6 tasks/,
    );
  });

  test("explains a missing verdict, and shows the resume command", async () => {
    const { directory, formatSummary } = await createSummaryFixture({ passRates: [1], heldOut: [] });
    expect(formatSummary({ noVerdict: "off" })).toContain("No verdict: it is turned off");
    expect(formatSummary({ noVerdict: "cap" })).toContain("No verdict: the caps left no room");
    const paused = formatSummary({ state: "paused", reason: "401", noVerdict: null });
    expect(paused).toContain("paused (401)");
    expect(paused).toContain(`./run.sh resume '${directory}'`);
    expect((await createSummaryFixture({ passRates: [0] })).formatSummary()).toContain("the seed is still served");
  });

  test("does not show an unknown cost as zero", async () => {
    const { formatSummary } = await createSummaryFixture({
      passRates: [0],
      usd: null,
      header: { proposerModel: null },
    });
    expect(formatSummary()).toMatch(/^agent .* price unknown$/m);
    expect(formatSummary()).toMatch(/^proposer .* not metered$/m);
    expect(formatSummary()).not.toContain("$");
  });
});
