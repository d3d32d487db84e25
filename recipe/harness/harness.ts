import { isUtf8 } from "node:buffer";
import { InputError } from "../util/errors.ts";
import { computeHash } from "../util/hash.ts";

/** A directory's content: bytes by relative path, with forward slashes. */
export type Files = ReadonlyMap<string, Buffer>;

/** The code and prompts around the model. The arm's guide lives in it, under `guide/`. */
export interface Harness {
  /** The hash of `files`; `oracle` and `nop` for the two built-in ones, which have no files. */
  readonly id: string;
  readonly files: Files;
}

export const ORACLE: Harness = { id: "oracle", files: new Map() };
export const NOP: Harness = { id: "nop", files: new Map() };
export const GUIDE_PREFIX = "guide/";

const MAX_FILES = 200;
const MAX_BYTES = 2 * 2 ** 20;

export function findHarnessSizeProblem(fileCount: number, bytes: number): string | null {
  if (fileCount <= MAX_FILES && bytes <= MAX_BYTES) return null;
  const actual = fileCount > MAX_FILES ? `${fileCount} files` : `${bytes} bytes`;
  return `a harness with its guide may contain at most ${MAX_FILES} files and ${MAX_BYTES / 2 ** 20} MiB, got ${actual}`;
}

export function sumFileSizes(files: Files): number {
  return [...files.values()].reduce((sum, file) => sum + file.length, 0);
}

export function createHarness(files: Files): Harness {
  const sorted = [...files].sort(([a], [b]) => (a < b ? -1 : 1));
  return { id: computeHash(sorted.flat()), files: new Map(sorted) };
}

/** The guide that a harness carries, with paths relative to the guide directory. */
export function extractGuideFiles(harness: Harness): Files {
  const guideFiles = [...harness.files].filter(([path]) => path.startsWith(GUIDE_PREFIX));
  return new Map(guideFiles.map(([path, bytes]) => [path.slice(GUIDE_PREFIX.length), bytes]));
}

/** The harness with `guide` in place of the one that it carries. */
export function replaceHarnessGuide(harness: Harness, guide: Files): Harness {
  const files = new Map([...harness.files].filter(([path]) => !path.startsWith(GUIDE_PREFIX)));
  for (const [path, bytes] of guide) files.set(GUIDE_PREFIX + path, bytes);
  // Otherwise every proposal derived from it would be paid for and then rejected for its size.
  const problem = findHarnessSizeProblem(files.size, sumFileSizes(files));
  if (problem) throw new InputError(problem);
  return createHarness(files);
}

/** Decodes UTF-8, and drops a byte-order mark. */
export function decodeUtf8Text(bytes: Uint8Array): string {
  return new TextDecoder().decode(bytes);
}

export const NOT_UTF8_MESSAGE = "is not UTF-8 text; save it as UTF-8";

/** The files that are read as text. Hidden ones, such as macOS's `._harness.ts`, are not. */
const TEXT_FILE_PATTERN = /(^|\/)[^./][^/]*\.(md|txt|json|m?[jt]s)$/;

/** Returns one problem for each text file that is not valid UTF-8. */
export function findHarnessEncodingProblems({ files }: Harness): string[] {
  const invalidFiles = [...files].filter(([path, bytes]) => TEXT_FILE_PATTERN.test(path) && !isUtf8(bytes));
  return invalidFiles.map(([path]) => `the harness's ${path}: ${NOT_UTF8_MESSAGE}`);
}

export function assertUtf8Harness(harness: Harness): Harness {
  const [problem] = findHarnessEncodingProblems(harness);
  if (problem) throw new InputError(problem);
  return harness;
}
