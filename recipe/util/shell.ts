import { isAbsolute, relative, resolve } from "node:path";

/** Quotes `text` as one literal shell word. */
export function quoteShellArgument(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

export function quoteShellWordIfNeeded(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : quoteShellArgument(text);
}

/** Formats `path` for pasting into a shell in the current directory. */
export function formatShellPath(path: string): string {
  const relativePath = relative(process.cwd(), path) || ".";
  return quoteShellWordIfNeeded(
    /^(\.\.|-)/.test(relativePath) || isAbsolute(relativePath) ? resolve(path) : relativePath,
  );
}
