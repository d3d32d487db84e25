import { existsSync } from "node:fs";
import { join } from "node:path";
import { writeDirectoryFiles } from "../../harness/directory.ts";
import { decodeUtf8Text } from "../../harness/harness.ts";
import type { CampaignReader } from "../../store/reader.ts";
import { InputError } from "../../util/errors.ts";
import { createCodeBlock, createReportSection, createTextBlock } from "../document/blocks.ts";
import { renderMarkdownBlock } from "../document/markdown.ts";
import { buildCostSection, buildSetupSection, buildVerdictBlocks } from "../document/report-document.ts";
import { buildCandidateTable } from "../document/search-sections.ts";
import type { Provenance } from "../json-formats.ts";
import { readCampaignOrThrow } from "../report-data.ts";
import { formatCampaignTitle } from "../wording.ts";
import { directoryHasIdenticalFiles, rethrowWriteErrorsAsInputErrors } from "./output-directory.ts";
import { buildPrivateValuePattern } from "./private-values.ts";
import { buildCampaignProvenance, readStoredSettings, serializeProvenance } from "./provenance.ts";

/**
 * Writes a campaign's result to `resultsDirectory/ID`, and returns that path. If it exists with a different result,
 * uses `ID.2`, `ID.3` and so on instead. README.md is not compared: it is derived from summary.json, and its wording
 * changes between releases.
 */
export function writeCampaignToResultsDirectory(campaignDirectory: string, resultsDirectory: string): string {
  const { provenance, files } = readCampaignOrThrow(campaignDirectory, collectCampaignFilesToPublish);
  const { campaignId } = provenance;
  const readme = Buffer.from(`${renderPublishedCampaignReadme(provenance)}\n`);
  return rethrowWriteErrorsAsInputErrors(resultsDirectory, () => {
    for (let version = 1; ; version++) {
      const outputDirectory = join(resultsDirectory, version === 1 ? campaignId : `${campaignId}.${version}`);
      if (!existsSync(outputDirectory))
        writeDirectoryFiles(outputDirectory, new Map([["README.md", readme], ...files]));
      else if (!directoryHasIdenticalFiles(outputDirectory, files)) continue;
      return outputDirectory;
    }
  });
}

function collectCampaignFilesToPublish(reader: CampaignReader) {
  const provenance = buildCampaignProvenance(reader);
  const { servedId, seedId } = provenance;
  const privateValuePattern = buildPrivateValuePattern(readStoredSettings(reader));
  const files = new Map([["summary.json", serializeProvenance(provenance)]]);
  const addHarnessFiles = (directory: string, harnessId: string) => {
    for (const [path, content] of reader.getHarness(harnessId).files) {
      // A harness is never redacted, because it would then differ from the one that was measured.
      if (decodeUtf8Text(content).search(privateValuePattern) >= 0) {
        throw new InputError(
          `not published: ${directory}/${path} contains a key, or a path or server from this campaign's settings; use \`export\` and remove it manually`,
        );
      }
      files.set(`${directory}/${path}`, content);
    }
  };
  addHarnessFiles("harness", servedId);
  if (servedId !== seedId) addHarnessFiles("seed", seedId);
  return { provenance, files };
}

function renderPublishedCampaignReadme(provenance: Provenance): string {
  const { note, candidates, servedId, seedId, command } = provenance;
  const seedLocation = servedId === seedId ? "which is the seed" : "and the seed is in seed/";
  return renderMarkdownBlock(
    createReportSection(formatCampaignTitle(provenance), [
      note && createTextBlock(note, "warning"),
      createReportSection("Verdict", buildVerdictBlocks(provenance)),
      createReportSection(
        "Candidates",
        candidates.length > 0
          ? [buildCandidateTable(provenance), "Leads on the search tasks overstate the gain."]
          : ["There were none."],
      ),
      buildCostSection(provenance),
      buildSetupSection(provenance),
      createReportSection("Run it again", [
        createCodeBlock(command),
        candidates.some(({ id, submitted }) => submitted && id === servedId) &&
          createCodeBlock("lorimer submit ID harness"),
        `A word in capitals is a placeholder for a value of your own. The served harness is in harness/, ${seedLocation}. All settings are in summary.json.`,
      ]),
    ]),
  );
}
