import picomatch from "picomatch";
import { IGNORED_FILE_NAMES } from "../harness/directory.ts";
import {
  createHarness,
  decodeUtf8Text,
  type Files,
  findHarnessSizeProblem,
  type Harness,
  sumFileSizes,
} from "../harness/harness.ts";
import { findSecretsInText, redactUntrustedText } from "../util/redaction.ts";
import { truncateMiddle } from "../util/truncate.ts";
import { type HarnessChange, listChangedPaths } from "./diff.ts";
import { findHarnessPathProblem } from "./file-edit.ts";
import { isKnownHarness } from "./history-index.ts";
import { findTaskLeak } from "./leak-detection.ts";
import type { Draft, DraftFailure, Evidence, HarnessValidator } from "./proposer.ts";

const MAX_STORED_TEXT_LENGTH = 4000;

export interface AdmissionChecks {
  /** The values of the keys in use. */
  secrets: readonly string[];
  validateHarness: HarnessValidator;
}

/** Safe to store, unlike the draft's fields: `parentId` exists, and the texts are redacted. */
export type AdmissionResult = { parentId: string; hypothesis: string } & ({ harness: Harness } | DraftFailure);

/** Decides whether a draft, failed or not, may be evaluated. The search loop rejects duplicates. */
export async function admitOrRejectDraft({
  draft,
  evidence,
  secrets,
  validateHarness,
}: AdmissionChecks & { draft: Draft; evidence: Evidence }): Promise<AdmissionResult> {
  const redactAndTruncateText = (text: string) =>
    truncateMiddle(redactUntrustedText(text, secrets).trim(), MAX_STORED_TEXT_LENGTH);
  const isParentKnown = isKnownHarness(evidence, draft.parentId);
  const base = {
    parentId: isParentKnown ? draft.parentId : evidence.seedId,
    hypothesis: redactAndTruncateText(draft.hypothesis),
  };
  const createDraftRejection = (reason: string): AdmissionResult => ({
    ...base,
    problem: "invalid",
    reason: redactAndTruncateText(reason),
  });
  if (draft.kind === "failed") return { ...base, problem: draft.problem, reason: redactAndTruncateText(draft.reason) };
  if (!isParentKnown)
    return createDraftRejection(`the parent ${JSON.stringify(draft.parentId)} is not in the population`);

  const change = { parent: (await evidence.harness(draft.parentId)).files, files: draft.files };
  const harness = createHarness(draft.files);
  const reason =
    findFileTreeProblem(draft.files) ??
    describeNewSecretInHarness(change, secrets) ??
    describeOutOfScopeChanges(change, evidence.only) ??
    findTaskLeak(change, evidence) ??
    (await validateHarness(harness));
  return reason === null ? { ...base, harness } : createDraftRejection(reason);
}

function findFileTreeProblem(files: Files): string | null {
  if (files.size === 0) return "the candidate has no files";
  const sizeProblem = findHarnessSizeProblem(files.size, sumFileSizes(files));
  if (sizeProblem) return sizeProblem;
  const paths = [...files.keys()];
  const caseFoldedPaths = paths.map((path) => `${path.normalize().toLowerCase()}/`);
  for (const [index, path] of paths.entries()) {
    const problem = findHarnessPathProblem(path);
    if (problem) return problem;
    const ignoredName = path.split("/").find((part) => IGNORED_FILE_NAMES.has(part));
    if (ignoredName) return `${path}: a harness's directory cannot contain ${ignoredName}`;
    const conflictIndex = caseFoldedPaths.findIndex(
      (other, otherIndex) => otherIndex !== index && caseFoldedPaths[index]?.startsWith(other),
    );
    if (conflictIndex >= 0) return `${path} and ${paths[conflictIndex]} cannot both be written to one directory`;
  }
  return null;
}

function describeNewSecretInHarness({ parent, files }: HarnessChange, secrets: readonly string[]): string | null {
  const findFileSecrets = ([path, bytes]: [string, Buffer]) =>
    findSecretsInText(`${path}\n${decodeUtf8Text(bytes)}`, secrets);
  const inherited = new Set([...parent].flatMap(findFileSecrets));
  const file = [...files].find((entry) => findFileSecrets(entry).some((secret) => !inherited.has(secret)));
  return file ? `${file[0]} holds a secret, or something shaped like a key` : null;
}

function describeOutOfScopeChanges({ parent, files }: HarnessChange, only: readonly string[]): string | null {
  const outOfScopePaths = listChangedPaths(parent, files).filter((path) => !isPathInScope(path, only));
  if (outOfScopePaths.length === 0) return null;
  return `${outOfScopePaths.join(", ")} may not change: the scope is --only ${only.join(" --only ")}`;
}

/** A glob that matches a directory includes its contents, and a leading `!` excludes. An empty `only` allows all. */
function isPathInScope(path: string, only: readonly string[]): boolean {
  const matchesGlob = (glob: string) => {
    const trimmedGlob = glob.replace(/^!|\/+$/g, "");
    return trimmedGlob !== "" && picomatch.isMatch(path, [trimmedGlob, `${trimmedGlob}/**/*`], { dot: true });
  };
  const { allowed, excluded } = Object.groupBy(only, (glob) => (glob.startsWith("!") ? "excluded" : "allowed"));
  return (!allowed || allowed.some(matchesGlob)) && !excluded?.some(matchesGlob);
}
