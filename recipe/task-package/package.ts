import { isUtf8 } from "node:buffer";
import { existsSync, readFileSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { runUserDirectoryRead } from "../harness/directory.ts";
import { decodeUtf8Text, NOT_UTF8_MESSAGE } from "../harness/harness.ts";
import { type DirectoryEntry, hashDirectoryEntries, listDirectoryEntries } from "../sandbox/directory-contents.ts";
import { InputError } from "../util/errors.ts";
import { computeHash } from "../util/hash.ts";
import { isOsEditorOrCacheFile } from "../util/incidental-files.ts";
import { parseTaskConfig, type TaskConfig } from "./config.ts";

const MAX_TEXT_BYTES = 1024 * 1024;
const MAX_SCRIPT_BYTES = 64 * 1024 * 1024;
const CANARY_LINE_PATTERN = /^(<!--.*canary.*-->|#.*canary.*)$/i;
/** The order is part of the package hash. */
const SUBDIRECTORY_NAMES = ["environment", "tests", "solution", "steps"] as const;

/** A Harbor task package, with the entries of each of its subdirectories. */
export interface TaskPackage extends Record<(typeof SUBDIRECTORY_NAMES)[number], DirectoryEntry[]> {
  dir: string;
  name: string;
  config: TaskConfig;
  instruction: string;
  /** Covers the package's contents, except for incidental files such as `.DS_Store`. */
  hash: string;
}

/** Throws InputError, naming the file, for a package that no runner could use. */
export function readTaskPackage(
  path: string,
  isHashed = (entry: DirectoryEntry) => !isOsEditorOrCacheFile(entry.path),
): TaskPackage {
  const dir = resolve(path);
  return runUserDirectoryRead(dir, () => {
    const config = readTaskConfig(dir);
    const listings = SUBDIRECTORY_NAMES.map((name) =>
      existsSync(join(dir, name))
        ? listDirectoryEntries(join(dir, name), name === "environment" ? undefined : dir)
        : [],
    );
    const [environment = [], tests = [], solution = [], steps = []] = listings;
    assertHasTestScript(dir, config, tests);
    const instructionDirs = config.steps.length ? config.steps.map(({ name }) => `steps/${name}`) : [""];
    const instruction = instructionDirs.map((path) => readTaskInstructionFile(join(dir, path))).join("\n\n");
    const contentHashes = listings.map((entries) => hashDirectoryEntries(entries.filter(isHashed)));
    const hash = computeHash([readTextFile(join(dir, "task.toml")), instruction, ...contentHashes]);
    const name = getTaskPackageName(dir, config);
    return { dir, name, config, instruction, hash, environment, tests, solution, steps };
  });
}

/** The package hash including incidental files, which is what older campaigns have stored. */
export function computeUnfilteredPackageHash(dir: string): string {
  return readTaskPackage(dir, () => true).hash;
}

export function getTaskPackageName(dir: string, config = readTaskConfig(dir)): string {
  return config.task?.name ?? basename(dir).normalize();
}

export function hasFileEntry(entries: readonly DirectoryEntry[], path: string): boolean {
  return entries.some((entry) => entry.path === path && entry.kind !== "directory");
}

/** Lists size, encoding and line-ending problems of test.sh and solve.sh. */
export function findTaskScriptFormatProblems({ tests, solution }: TaskPackage): string[] {
  return [...tests, ...solution].flatMap(({ path, source, kind, size }) => {
    if (kind !== "file" || !["test.sh", "solve.sh"].includes(path)) return [];
    const problem =
      size > MAX_SCRIPT_BYTES ? "must be at most 64 MiB" : findScriptEncodingProblem(readFileSync(source, "latin1"));
    return problem ? [`${source}: ${problem}`] : [];
  });
}

function readTaskConfig(dir: string): TaskConfig {
  const file = join(dir, "task.toml");
  return parseTaskConfig(readTextFile(file), file);
}

function assertHasTestScript(dir: string, { steps, environment, verifier }: TaskConfig, tests: DirectoryEntry[]): void {
  const hasTestsElsewhere = steps.length > 0 || environment.os !== "linux" || verifier.environment;
  if (!hasTestsElsewhere && !hasFileEntry(tests, "test.sh")) {
    throw new InputError(`${join(dir, "tests", "test.sh")}: is missing; every task needs it`);
  }
}

/** Finds what would make `script`, decoded as Latin-1, fail or silently produce a different reward. */
function findScriptEncodingProblem(script: string): string | null {
  if (/^(\xff\xfe|\xfe\xff)/.test(script)) return NOT_UTF8_MESSAGE;
  // Checks only the first and last lines: the others may be a here-document with intentional CRLF.
  if (/^[^\n]*\r/.test(script) || /\r\n?$/.test(script)) {
    return "has Windows line endings (CRLF) or CR, which bash cannot run; save it with LF";
  }
  // With a byte-order mark bash runs the script itself, which is equivalent only for a plain sh or bash shebang.
  if (/^\xef\xbb\xbf#!(?!.*[/ ](ba)?sh *\n)/.test(script)) {
    return "has a byte-order mark, which hides its #! line; save it without one";
  }
  return null;
}

/** Like Harbor, drops leading canary lines and the blank lines after them. */
function readTaskInstructionFile(dir: string): string {
  const file = join(dir, "instruction.md");
  const lines = readTextFile(file).split("\n");
  while (CANARY_LINE_PATTERN.test(lines[0]?.trim() ?? "")) lines.shift();
  const startIndex = lines.findIndex((line) => line.trim() !== "");
  if (startIndex < 0) throw new InputError(`${file}: is empty; it must describe the agent's task`);
  return lines.slice(startIndex).join("\n");
}

function readTextFile(file: string): string {
  const stat = statSync(file, { throwIfNoEntry: false });
  if (!stat?.isFile()) throw new InputError(`${file}: is missing; every task needs it`);
  if (stat.size > MAX_TEXT_BYTES) throw new InputError(`${file}: must be at most 1 MiB`);
  const bytes = readFileSync(file);
  if (!isUtf8(bytes)) throw new InputError(`${file}: ${NOT_UTF8_MESSAGE}`);
  return decodeUtf8Text(bytes).replace(/\r\n?/g, "\n");
}
