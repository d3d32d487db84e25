import { rmSync } from "node:fs";
import { join } from "node:path";
import { readDirectoryFiles, writeDirectoryFiles } from "../harness/directory.ts";
import type { Files } from "../harness/harness.ts";
import { InputError } from "../util/errors.ts";
import { type AdmissionChecks, admitOrRejectDraft } from "./admission.ts";
import { isKnownHarness } from "./history-index.ts";
import type { Evidence, ProposeRequest } from "./proposer.ts";
import { typecheckHarness } from "./typecheck.ts";

/** The editor runs admission too, so that the agent learns of a rejection while it can still fix it. */
export interface CandidateEditorOptions extends AdmissionChecks {
  scratchDir: string;
}

/** The state of the agent proposer's candidate. The methods return the text of a tool result. */
export class CandidateEditor {
  /** The workspace. */
  readonly dir: string;
  readonly signal: AbortSignal;
  readonly #evidence: Evidence;
  readonly #options: CandidateEditorOptions;
  parentId: string;
  hypothesis = "";
  submittedFiles: Files | null = null;
  lastRejectionReason: string | null = null;

  constructor(dir: string, request: ProposeRequest, options: CandidateEditorOptions) {
    this.dir = dir;
    this.signal = request.signal;
    this.#evidence = request.evidence;
    this.#options = options;
    this.parentId = request.parentId;
  }

  async resetCandidateToParent(id: string): Promise<string> {
    if (!isKnownHarness(this.#evidence, id)) {
      throw new InputError(`no harness has the id ${id}; see history/population.md`);
    }
    const { files } = await this.#evidence.harness(id);
    const candidateDir = join(this.dir, "candidate");
    rmSync(candidateDir, { recursive: true, force: true });
    writeDirectoryFiles(candidateDir, files);
    this.parentId = id;
    return `candidate/ is now a copy of ${id}.`;
  }

  async validateAndTypecheckCandidate(): Promise<string> {
    const files = await this.#readAndValidateCandidateFiles();
    if (this.#evidence.api !== undefined) return "It would be admitted.";
    const errors = await typecheckHarness(files, this.#options.scratchDir, this.signal);
    return errors
      ? `It loads and would be admitted, but has type errors, which may be bugs:\n${errors}`
      : "It loads, has no type errors and would be admitted.";
  }

  async submitCandidate(hypothesis: string): Promise<string> {
    this.hypothesis = hypothesis;
    this.submittedFiles = await this.#readAndValidateCandidateFiles();
    return "Handed in.";
  }

  /** Throws `InputError` with the reason if the candidate would be rejected. */
  async #readAndValidateCandidateFiles(): Promise<Files> {
    const evidence = this.#evidence;
    const files = readDirectoryFiles(join(this.dir, "candidate"));
    const result = await admitOrRejectDraft({
      ...this.#options,
      draft: { kind: "draft", files, parentId: this.parentId, hypothesis: "", usage: null },
      evidence,
    });
    if ("harness" in result && !isKnownHarness(evidence, result.harness.id)) {
      this.lastRejectionReason = null;
      return result.harness.files;
    }
    this.lastRejectionReason = "reason" in result ? result.reason : `candidate/ is the same as ${result.harness.id}`;
    throw new InputError(this.lastRejectionReason);
  }
}
