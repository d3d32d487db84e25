import { lstatSync, readdirSync, realpathSync, renameSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeDirectoryFiles } from "../harness/directory.ts";
import { InputError } from "../util/errors.ts";
import { joinParagraphs } from "../util/markdown.ts";
import { createScratchDirectory, removeScratchDirectory } from "../util/scratch-directory.ts";
import { DirectorySync } from "./directory-sync.ts";
import { buildProposerHistoryFiles } from "./history-files.ts";
import { getLatestServedHarnessId } from "./history-index.ts";
import {
  buildProposerInstructions,
  getHarnessApiReference,
  type ProposerPromptInput,
  renderPromptTemplate,
} from "./prompt.ts";
import type { Evidence, ProposeRequest } from "./proposer.ts";

interface ProposerWorkspace {
  dir: string;
  /** The text of PROMPT.md. */
  prompt: string;
}

/**
 * Creates a workspace for each attempt. A finished one's `history/` is verified and cached for the next,
 * so an episode file is written once per concurrent attempt, not once per attempt.
 */
export class ProposerWorkspacePool {
  readonly #scratchDir: string;
  readonly #cachedHistories: { dir: string; directorySync: DirectorySync }[] = [];

  constructor(scratchDir: string) {
    this.#scratchDir = scratchDir;
  }

  /** `submissionInstructions` is the last section of PROMPT.md. The workspace is removed when `callback` settles. */
  async withTemporaryProposerWorkspace<T>(
    request: ProposeRequest,
    submissionInstructions: string,
    callback: (workspace: ProposerWorkspace) => Promise<T>,
  ): Promise<T> {
    const dir = realpathSync(createScratchDirectory(this.#scratchDir, "workspace"));
    const historyDir = join(dir, "history");
    const cached = this.#cachedHistories.pop();
    const isCacheHit = cached && statSync(cached.dir, { throwIfNoEntry: false });
    const directorySync = isCacheHit ? cached.directorySync : new DirectorySync();
    try {
      if (isCacheHit) renameSync(cached.dir, historyDir);
      await directorySync.syncFilesToDirectory(
        historyDir,
        await buildProposerHistoryFiles(request.evidence),
        request.signal,
      );
      return await callback({ dir, prompt: await writePromptAndCandidate(dir, request, submissionInstructions) });
    } finally {
      // A history that cannot be verified is not cached, and a cleanup error must not discard the proposal.
      await this.#cacheHistoryDirectory(dir, directorySync).catch(() => {});
      await removeScratchDirectory(dir);
    }
  }

  async #cacheHistoryDirectory(workspace: string, directorySync: DirectorySync): Promise<void> {
    const historyDir = join(workspace, "history");
    if (!lstatSync(workspace).isDirectory() || !lstatSync(historyDir).isDirectory()) return;
    await directorySync.removeUnexpectedFiles(historyDir);
    const dir = `${workspace}-history`;
    renameSync(historyDir, dir);
    this.#cachedHistories.push({ dir, directorySync });
  }
}

/** Writes the workspace to a new or empty `dir`, for a user who will `submit` its candidate. */
export async function writeProposerWorkspace({ dir, evidence }: { dir: string; evidence: Evidence }): Promise<void> {
  const stat = statSync(dir, { throwIfNoEntry: false });
  if (stat && (!stat.isDirectory() || readdirSync(dir).length > 0)) {
    throw new InputError(`${dir}: already exists and is not an empty directory; name a new or empty directory`);
  }
  const attempt = evidence.history.filter((step) => step.proposal?.attempt).length + 1;
  await writePromptAndCandidate(
    dir,
    { attempt, parentId: getLatestServedHarnessId(evidence), evidence },
    renderPromptTemplate("manual"),
  );
  await new DirectorySync().syncFilesToDirectory(join(dir, "history"), await buildProposerHistoryFiles(evidence));
}

async function writePromptAndCandidate(dir: string, input: ProposerPromptInput, submissionInstructions: string) {
  const { evidence, parentId } = input;
  const layout = renderPromptTemplate("workspace", { apiFile: getHarnessApiReference(evidence).file });
  const text = joinParagraphs(buildProposerInstructions(input), layout, submissionInstructions);
  writeDirectoryFiles(join(dir, "candidate"), (await evidence.harness(parentId)).files);
  writeFileSync(join(dir, "PROMPT.md"), text);
  return text;
}
