import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import { PROVENANCE_FILE, readDirectoryFiles } from "./directory.ts";
import { createHarness, decodeUtf8Text, type Harness, NOP, ORACLE, replaceHarnessGuide } from "./harness.ts";

export function isOracleOrNopHarness(harness: Harness): boolean {
  return harness.id === ORACLE.id || harness.id === NOP.id;
}

export function listSeedNames(): string[] {
  const entries = readdirSync(resolvePackagePath("seeds"), { withFileTypes: true });
  return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}

/** Loads a built-in seed, `oracle`, `nop` or a directory. A name takes precedence: `./vanilla` is a directory. */
export function loadHarness(nameOrDir: string, arm?: string): Harness {
  const builtIn = [ORACLE, NOP].find(({ id }) => id === nameOrDir);
  if (builtIn) return builtIn;
  const seeds = listSeedNames();
  if (seeds.includes(nameOrDir)) return createHarness(readDirectoryFiles(resolvePackagePath("seeds", nameOrDir)));
  if (!existsSync(nameOrDir)) {
    throw new InputError(`no harness "${nameOrDir}": pass a directory, or one of ${seeds.join(", ")}`);
  }
  const harness = createHarness(readDirectoryFiles(nameOrDir));
  // An exported harness contains the guide of its arm, which is wrong for any other arm.
  const exportedArm = readArmFromProvenanceFile(nameOrDir);
  return arm && exportedArm && exportedArm !== arm ? replaceHarnessGuide(harness, new Map()) : harness;
}

export function readArmFromProvenanceFile(dir: string): string | null {
  const path = join(dir, PROVENANCE_FILE);
  if (!existsSync(path)) return null;
  try {
    return z.object({ arm: z.string().nullable() }).parse(JSON.parse(decodeUtf8Text(readFileSync(path)))).arm;
  } catch {
    throw new InputError(`${path} is not a valid provenance file; restore the one that \`export\` wrote, or delete it`);
  }
}
