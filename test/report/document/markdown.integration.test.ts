import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { renderMarkdownReport } from "../../../recipe/report/document/markdown.ts";
import { buildReportDataForCampaigns } from "../../../recipe/report/report-data.ts";
import { SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { createCampaignStoreFixture, runSimulatedCampaign } from "../../support/recorded-campaign.ts";
import { recordTempCampaign } from "../../support/report-fixtures.ts";

test("renders a running campaign, and one whose episode files were deleted", async () => {
  const directory = join(createTempDirectory(), "c1");
  const store = await createCampaignStoreFixture(directory);
  onTestFinished(() => store.close());
  expect(renderMarkdownReport(buildReportDataForCampaigns([directory]))).toContain("the campaign is still running");
  await runSimulatedCampaign(store, { passRates: [1] });
  rmSync(join(directory, "episodes"), { recursive: true });
  expect(renderMarkdownReport(buildReportDataForCampaigns([directory]))).toContain("files are missing");
});

test("starts with the verdict, and escapes markup in model output", async () => {
  const text = "![x](http://localhost/x) <b>|\n# Heading\n```\n\x1b[2J";
  const markdown = renderMarkdownReport(
    buildReportDataForCampaigns([await recordTempCampaign({ passRates: [1], text })]),
  );
  const prose = markdown.replace(/^(`{3,}).*\n(?:.*\n)*?\1$/gm, "");
  expect(prose.match(/^#{1,2} .*/gm)?.slice(0, 2)).toEqual(["# Campaign c1, arm git", "## Verdict"]);
  expect(prose).toContain(SCRIPTED_NOTE);
  expect(prose).toContain("!\\[x\\](http\\://localhost/x) \\<b\\>\\| # Heading");
  expect(prose).not.toMatch(/^# Heading|<b>|!\[x/m);
  expect(markdown).not.toContain("\x1b");
});

test("compares the rewards of several arms only if their verdicts used the same tasks", async () => {
  const git = await recordTempCampaign({ passRates: [1] });
  const jj = await recordTempCampaign({ passRates: [1], header: { arm: "jj" } }, "c2");
  const other = await recordTempCampaign({ passRates: [1], header: { arm: "but" }, heldOut: ["x"] }, "c3");
  expect(renderMarkdownReport(buildReportDataForCampaigns([git, jj]))).toContain("| Served's reward | 1.00 | 1.00 |");
  const mixed = renderMarkdownReport(buildReportDataForCampaigns([git, other]));
  expect(mixed).not.toContain("Served's reward");
  expect(mixed).toContain("they are not comparable");
});
