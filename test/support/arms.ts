import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type Arm, loadArm } from "../../recipe/arm/arm.ts";
import type { SandboxExecOptions, SandboxKind } from "../../recipe/sandbox/sandbox.ts";
import { findExecutablesOnPath } from "../../recipe/util/executables.ts";
import { computeHash } from "../../recipe/util/hash.ts";
import { createVcTask } from "../../recipe/vc/environment.ts";
import type { ScenarioInstance } from "../../recipe/vc/instance.ts";
import { createTempDirectory } from "./cli.ts";

export const armTestSignal = new AbortController().signal;

/** Returns false if the tests for `tool` can run. */
export function getToolSkipReason(tool: string): string | false {
  return tool !== "open" && findExecutablesOnPath(tool).length === 0 && `${tool} is not on PATH`;
}

/** Runs bash on the host, with a fixed identity and none of the user's Git settings. */
export function runHostBash(script: string, cwd: string, env: Record<string, string> = {}): string {
  const identity = { NAME: "Author A", EMAIL: "a@example.invalid", DATE: "1700000000 +0000" };
  const identityEnv = ["AUTHOR", "COMMITTER"].flatMap((role) =>
    Object.entries(identity).map(([field, value]) => [`GIT_${role}_${field}`, value]),
  );
  return execFileSync("bash", ["-ec", script], {
    cwd,
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: "1", ...Object.fromEntries(identityEnv), ...env },
    encoding: "utf8",
    stdio: "pipe",
  });
}

const HISTORY_SCRIPT = `
  git init -q --bare --template= -b main remotes/origin.git
  git init -q --template= -b main repo && cd repo
  git remote add origin ../remotes/origin.git
  seq 40 >numbers.txt && git add . && git commit -qm base && git tag v1
  git push -q origin main
  git switch -qc topic
  echo one >one.txt && git add . && git commit -qm one
  echo two >two.txt && git add . && git commit -qm two`;

/**
 * A task whose reward is always 1, for testing the environment alone. `topic` is two commits ahead of `main`,
 * and numbers.txt has two uncommitted hunks. `root` is set once the repository has been created.
 */
export function createMinimalInstance(): ScenarioInstance & { root: string } {
  return {
    name: "plain",
    family: "plain",
    seed: "plain",
    hash: "plain",
    stateHash: "plain",
    instruction: "Do anything.",
    literals: [],
    branch: "topic",
    appliedBranches: ["topic"],
    root: "",
    async createRepository(root) {
      runHostBash(HISTORY_SCRIPT, root);
    },
    async applyUncommittedChanges(root) {
      this.root = root;
      const numbers = join(root, "repo/numbers.txt");
      writeFileSync(numbers, `first\n${readFileSync(numbers)}`);
      appendFileSync(numbers, "last\n");
    },
    buildReferenceScript: () => "exit 3",
    grade: async () => ({ reward: 1, failureClass: null, report: "fine", violation: false }),
  };
}

const arms = new Map<string, Promise<Arm>>();

export function loadCachedArm(name: string, sandbox: SandboxKind = "bubblewrap"): Promise<Arm> {
  const key = `${name} ${sandbox}`;
  return arms.getOrInsertComputed(key, () => loadArm(name, { sandbox }));
}

/** Opens an environment that closes when the current test finishes. */
export async function openTestEnvironment(instance: ScenarioInstance, arm: Arm, scratchDir = createTempDirectory()) {
  const options = { arm, guide: arm.guide, sandbox: null, scratchDir, signal: armTestSignal };
  const environment = await createVcTask(instance).openEnvironment(options);
  onTestFinished(() => environment.close());
  return environment;
}

export async function openMinimalEnvironment(arm: Arm, instance = createMinimalInstance()) {
  const environment = await openTestEnvironment(instance, arm);
  const run = (command: string, options: Partial<SandboxExecOptions> = {}) =>
    environment.exec(command, { signal: armTestSignal, timeoutSec: 120, ...options });
  return {
    environment,
    root: instance.root,
    run,
    /** Returns the trimmed stdout of `command`, and throws if any line of it fails. */
    async runChecked(command: string): Promise<string> {
      const { stdout, stderr, exitCode } = await run(`set -e\n${command}`);
      if (exitCode !== 0) throw new Error(`${command}\nexited with ${exitCode}: ${stdout}${stderr}`);
      return stdout.trim();
    },
    /** Changes if any byte of the repository's or the remote's Git state does. */
    hashGitState: () => hashFiles([join(instance.root, "repo/.git"), join(instance.root, "remotes")]),
    listRefs: () =>
      runHostBash("git for-each-ref; git -C ../remotes/origin.git for-each-ref", join(instance.root, "repo")),
  };
}

function hashFiles(dirs: string[]): string {
  const entries = dirs.flatMap((dir) => readdirSync(dir, { recursive: true, withFileTypes: true }));
  const files = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  return computeHash(files.sort().flatMap((path) => [path, readFileSync(path)]));
}
