import { existsSync, readdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { findAgentByEntryFile } from "../../agent/registry.ts";
import { typeScriptAgent } from "../../agent/typescript/agent.ts";
import { PROVENANCE_FILE, writeDirectoryFiles } from "../../harness/directory.ts";
import { InputError } from "../../util/errors.ts";
import type { HarnessExportResult } from "../json-formats.ts";
import { readCampaignOrThrow } from "../report-data.ts";
import { describeCampaignVerdict } from "../wording.ts";
import { directoryHasIdenticalFiles, rethrowWriteErrorsAsInputErrors } from "./output-directory.ts";
import { buildCampaignProvenance, readStoredSettings, serializeProvenance } from "./provenance.ts";

/**
 * Writes the served harness of the campaign in `dir`, and its provenance, to the directory `out`.
 * `out` must be new, empty, or an earlier export of the same harness.
 */
export function exportHarness({ dir, out }: { dir: string; out: string }): HarnessExportResult {
  const outputDirectory = resolve(out);
  const { provenance, harness, settings } = readCampaignOrThrow(dir, (reader) => ({
    provenance: buildCampaignProvenance(reader),
    harness: reader.getHarness(reader.getServedHarnessId()),
    settings: readStoredSettings(reader),
  }));
  rethrowWriteErrorsAsInputErrors(outputDirectory, () => {
    const isExported =
      existsSync(join(outputDirectory, PROVENANCE_FILE)) && directoryHasIdenticalFiles(outputDirectory, harness.files);
    if (!isExported && existsSync(outputDirectory) && readdirSync(outputDirectory).length > 0) {
      throw new InputError(`${out} is not empty; pass a new or empty directory as --out`);
    }
    writeDirectoryFiles(
      outputDirectory,
      new Map(isExported ? [] : harness.files).set(PROVENANCE_FILE, serializeProvenance(provenance)),
    );
  });
  // A campaign with custom episodes may search over files that no agent can run.
  const agent = findAgentByEntryFile(harness.files);
  const { model = null, api, effort, agentKwarg: agentKwargs, directAccess } = settings;
  const { campaignId, seedId, scripted, note } = provenance;
  return {
    out: outputDirectory,
    harnessId: harness.id,
    campaignId,
    isSeed: harness.id === seedId,
    files: [...harness.files.keys()],
    scripted,
    note,
    verdict: describeCampaignVerdict(provenance).headline,
    runnable: agent === typeScriptAgent,
    harborCommand: agent?.formatHarborCommand({ dir: outputDirectory, model, api, effort, agentKwargs, directAccess }),
  };
}
