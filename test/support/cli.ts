import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";

/** A directory for one test, holding `files`. */
export function createTempDirectory(files: Record<string, string | Buffer> = {}): string {
  const dir = mkdtempSync(join(tmpdir(), "lorimer-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, { mode: path.endsWith(".sh") ? 0o755 : 0o644 });
  }
  return dir;
}

/** Runs the built CLI in `cwd`, with none of the caller's model or tracing settings. */
export function runCli(args: string[], options: { cwd: string; env?: Record<string, string> }) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(OPENAI_|OTEL_|LOGFIRE_|LORIMER_(MODEL|WORK|PROPOSER))/.test(name),
  );
  return execa(process.execPath, [resolvePackagePath("dist/recipe/cli/main.js"), ...args], {
    cwd: options.cwd,
    env: { ...Object.fromEntries(inherited), ...options.env },
    extendEnv: false,
    stdin: "ignore",
    reject: false,
  });
}

/** Returns `count` empty files under `dir`, for `createTempDirectory`. */
export function createEmptyFiles(dir: string, count: number): Record<string, string> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`${dir}/${index}`, ""]));
}
