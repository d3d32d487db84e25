import { InputError } from "../util/errors.ts";

/** Returns why `path` is invalid in a harness on some system that it may be exported to, or null. */
export function findHarnessPathProblem(path: string): string | null {
  const parts = path.split("/");
  const quoted = JSON.stringify(path);
  if (/[\\\p{Cc}]|^[a-z]:/iu.test(path) || parts.some((part) => /^\.{0,2}$/.test(part))) {
    return `${quoted}: a path must be relative, use forward slashes and stay inside the directory`;
  }
  // Git treats these spellings as .git, since some file systems do.
  if (parts.some((part) => /^(\.git|git~1)([. ]*$|:)/i.test(part.replace(/\p{Cf}/gu, "")))) {
    return `${quoted}: a harness cannot contain a .git directory`;
  }
  if (Buffer.byteLength(path) > 240) return `${quoted}: a path is at most 240 bytes long`;
  return null;
}

/** Replaces the one occurrence of `edit.old`. Models write LF, so a CRLF file gets CRLF edits. */
export function replaceUniqueMatch(text: string, edit: { path: string; old: string; new: string }): string {
  const matchLineEndings = (part: string) =>
    text.includes("\r\n") && !/(?<!\r)\n/.test(text) ? part.replace(/\r?\n/g, "\r\n") : part;
  const pieces = edit.old === "" ? [text] : text.split(matchLineEndings(edit.old));
  if (pieces.length !== 2) {
    throw new InputError(
      `${edit.path}: the text to replace must occur exactly once, and occurs ${pieces.length - 1} times`,
    );
  }
  return pieces.join(matchLineEndings(edit.new));
}
