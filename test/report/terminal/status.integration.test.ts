import { expect, test } from "vitest";
import { readCampaignOrThrow } from "../../../recipe/report/report-data.ts";
import { buildCampaignStatusRow } from "../../../recipe/report/status-row.ts";
import { formatStatusTable } from "../../../recipe/report/terminal/status.ts";
import { SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { recordTempCampaign } from "../../support/report-fixtures.ts";

test("status lists a campaign with its counts and verdict", async () => {
  const directory = await recordTempCampaign({ passRates: [0, 1] });
  const text = formatStatusTable([readCampaignOrThrow(directory, buildCampaignStatusRow)]);
  expect(text).toMatch(/^c1 +finished +simulated +git +scripted\* +2 +60 +\$0\.60 +better/m);
  expect(text).toContain(SCRIPTED_NOTE);
});
