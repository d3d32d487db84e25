import { createRequire } from "node:module";
import { dirname, join } from "node:path";

const PACKAGE_ROOT = dirname(createRequire(import.meta.url).resolve("lorimer/package.json"));

/** Resolves `parts` against the root of the installed package or the checkout. */
export function resolvePackagePath(...parts: string[]): string {
  return join(PACKAGE_ROOT, ...parts);
}
