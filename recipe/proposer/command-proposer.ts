import { existsSync, lstatSync, readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, normalize, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { readDirectoryFiles } from "../harness/directory.ts";
import { decodeUtf8Text } from "../harness/harness.ts";
import { getErrorMessage, InputError } from "../util/errors.ts";
import { type ProcessTreeResult, runCommandInProcessGroup } from "../util/process-tree.ts";
import { findSecretEnvVariables, redactUntrustedText } from "../util/redaction.ts";
import { buildPathHidingArgv, resolvePathsHiddenFromProposer } from "./path-hiding.ts";
import { renderPromptTemplate } from "./prompt.ts";
import { createFailedDraft, type Draft, type Proposer } from "./proposer.ts";
import { ProposerWorkspacePool } from "./workspace.ts";

const DEFAULT_TIMEOUT_SEC = 1800;
const MAX_TEXT_FILE_BYTES = 1024 * 1024;
const OUTPUT_TAIL_LENGTH = 2000;
/** The shell's exit codes for a program that is not executable, and for one that is not found. */
const START_FAILURE_EXIT_CODES = [126, 127];
const SHELL_WORD = /([ \t]*)((?:'[^']*'|"[^"`\\]*"|[^\s'"`\\;&|<>()])+)/gy;
const WORKSPACE_PATH = /^(PROMPT\.md$|hypothesis\.md$|parent\.txt$|candidate\/|history\/)/;

export interface CommandProposerOptions {
  /** Run by /bin/sh, in the workspace. */
  command: string;
  timeoutSec?: number;
  /** Hidden from the command if bubblewrap works. `scratchDir` may be inside one. */
  hiddenDirs: readonly string[];
  scratchDir: string;
  /** The base of relative script paths in `command`. Defaults to the current directory. */
  callerDir?: string;
}

/** Runs a coding agent or script as the proposer. Its spend is not metered. */
export function createCommandProposer(options: CommandProposerOptions): Proposer {
  const { timeoutSec = DEFAULT_TIMEOUT_SEC, hiddenDirs, scratchDir } = options;
  const callerDir = resolve(options.callerDir ?? ".");
  const command = resolveScriptPaths(options.command, callerDir);
  const workspaces = new ProposerWorkspacePool(scratchDir);
  let hiddenPathsPromise: Promise<string[] | null> | undefined;
  return (request) =>
    workspaces.withTemporaryProposerWorkspace(request, renderPromptTemplate("command"), async ({ dir }) => {
      hiddenPathsPromise ??= resolvePathsHiddenFromProposer([...hiddenDirs, scratchDir]);
      const hiddenPaths = await hiddenPathsPromise;
      const prefix = hiddenPaths ? buildPathHidingArgv(hiddenPaths, dir) : [];
      const result = await runCommandInProcessGroup({
        argv: [...prefix, "/bin/sh", "-c", command],
        cwd: dir,
        env: {
          LORIMER_ATTEMPT: String(request.attempt),
          LORIMER_PARENT: request.parentId,
          LORIMER_CALLER_DIR: callerDir,
          // An agent that commits must not find the repository that contains the work directory.
          GIT_CEILING_DIRECTORIES: dirname(dir),
        },
        timeoutSec,
        signal: request.signal,
      });
      const failure = describeCommandFailure(result, timeoutSec);
      // A mistyped command would otherwise exhaust the attempts and finish the campaign.
      const hasCandidate = request.evidence.history.some(({ proposal }) => proposal?.kind === "candidate");
      if (!hasCandidate && START_FAILURE_EXIT_CODES.includes(result.exitCode ?? 0)) {
        throw new InputError(`${failure}\nCorrect --proposer-command; no attempt was used`);
      }
      return readDraftFromWorkspace(dir, request.parentId, failure);
    });
}

/**
 * Makes absolute each word before the first shell operator that names a file in `callerDir`, so that
 * `./propose.sh` and `python3 propose.py` work although `command` runs in the workspace.
 */
function resolveScriptPaths(command: string, callerDir: string): string {
  let hasProgram = false;
  return command.replace(SHELL_WORD, (match, whitespace: string, word: string) => {
    if (!hasProgram && /^\w+=/.test(word)) return match;
    const path = word.replace(/["']/g, "");
    const isOnPath = !hasProgram && !path.includes("/");
    hasProgram = true;
    if (isOnPath || isAbsolute(path) || WORKSPACE_PATH.test(normalize(path))) return match;
    const file = join(callerDir, path);
    const isFile = existsSync(file) && statSync(file).isFile();
    return isFile ? `${whitespace}"$LORIMER_CALLER_DIR"/${word}` : match;
  });
}

function describeCommandFailure({ exitCode, timedOut, output }: ProcessTreeResult, timeoutSec: number): string | null {
  if (exitCode === 0 && !timedOut) return null;
  const termination = timedOut
    ? `timed out after ${timeoutSec} s`
    : exitCode === null
      ? "was killed"
      : `exited with status ${exitCode}`;
  const text = redactEnvironmentSecrets(stripVTControlCharacters(output)).trim();
  const tail = text.length > OUTPUT_TAIL_LENGTH ? text.slice(-OUTPUT_TAIL_LENGTH).replace(/^\S*/, "...") : text;
  return `the proposer command ${termination}${tail && `: ${tail}`}`;
}

/** The command inherits every secret in `process.env`, including those that admission does not know. */
function redactEnvironmentSecrets(text: string): string {
  return redactUntrustedText(text, Object.values(findSecretEnvVariables(process.env)));
}

function readDraftFromWorkspace(dir: string, suggestedParentId: string, failure: string | null): Draft {
  const base = { parentId: suggestedParentId, hypothesis: "", usage: null };
  try {
    base.hypothesis = redactEnvironmentSecrets(readOptionalTextFile(dir, "hypothesis.md"));
    if (failure) return createFailedDraft(base, "invalid", failure);
    base.parentId = readOptionalTextFile(dir, "parent.txt") || suggestedParentId;
    if (!lstatSync(join(dir, "candidate"), { throwIfNoEntry: false })?.isDirectory()) {
      return createFailedDraft(base, "invalid", "candidate/ must be a directory, and not a link to one");
    }
    return { ...base, kind: "draft", files: readDirectoryFiles(join(dir, "candidate")) };
  } catch (error) {
    return createFailedDraft(base, "invalid", failure ?? getErrorMessage(error).replaceAll(`${dir}/`, ""));
  }
}

/** Rejects a symlink, which the driver could follow into a hidden path. */
function readOptionalTextFile(dir: string, name: string): string {
  const stat = lstatSync(join(dir, name), { throwIfNoEntry: false });
  if (!stat) return "";
  if (!stat.isFile() || stat.size > MAX_TEXT_FILE_BYTES) {
    throw new Error(`${name} must be a plain file of at most 1 MiB`);
  }
  return decodeUtf8Text(readFileSync(join(dir, name))).trim();
}
