import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PROVENANCE_FILE } from "../../../recipe/harness/directory.ts";
import { exportHarness } from "../../../recipe/report/export/export-harness.ts";
import { formatExportResult } from "../../../recipe/report/terminal/export.ts";
import { readCampaignSummary, SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { computeHarnessId, recordTempCampaign } from "../../support/report-fixtures.ts";

test("writes files that hash to the served id, with their provenance", async () => {
  const directory = await recordTempCampaign({ passRates: [1], seedFiles: { "guide/é é.md": "a\r\n" } });
  const out = join(createTempDirectory(), "new", "winner");
  const exported = exportHarness({ dir: directory, out });
  expect(computeHarnessId(out)).toBe(readCampaignSummary(directory)?.servedId);
  expect(JSON.parse(readFileSync(join(out, PROVENANCE_FILE), "utf8"))).toMatchObject({
    servedId: computeHarnessId(out),
    note: SCRIPTED_NOTE,
    verdict: { result: "better" },
  });
  expect(formatExportResult(exported, "lorimer")).toContain(`lorimer run --harness ${out}`);
  expect(exportHarness({ dir: directory, out })).toEqual(exported);
});

test("rejects an output directory with other or modified files", async () => {
  const directory = await recordTempCampaign({ passRates: [1] });
  const out = createTempDirectory({ "mine.txt": "mine" });
  expect(() => exportHarness({ dir: directory, out })).toThrow(/is not empty/);
  expect(() => exportHarness({ dir: directory, out: join(out, "mine.txt") })).toThrow(/cannot write/);
  expect(readdirSync(out)).toEqual(["mine.txt"]);

  const edited = createTempDirectory();
  exportHarness({ dir: directory, out: edited });
  writeFileSync(join(edited, "pass-rate.txt"), "edited");
  expect(() => exportHarness({ dir: directory, out: edited })).toThrow(/is not empty/);
  expect(readFileSync(join(edited, "pass-rate.txt"), "utf8")).toBe("edited");
});
