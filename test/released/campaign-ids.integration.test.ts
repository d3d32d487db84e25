import { expect, it } from "vitest";
import { getCampaignId, ID_CASES } from "./campaign-ids.ts";
import { readGolden } from "./golden.ts";
import { findProgram, Project } from "./project.ts";

// If an id changes, a user's unchanged command starts, and pays for, a second campaign.
// The `measurements` golden file pins the ids of `eval` and `compare`.
for (const [name, idCase] of Object.entries(ID_CASES)) {
  const hasTools = (idCase.tools ?? []).every(findProgram);
  it.runIf(hasTools)(`keeps the released campaign id for ${name}`, async () => {
    await using project = await Project.create();
    expect(await getCampaignId(project, idCase)).toBe(readGolden("campaign-ids")[name]);
  });
}
