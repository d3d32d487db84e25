import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Arm, loadArm } from "../../recipe/arm/arm.ts";
import { buildHomeEnv, writeHomeDirectory } from "../../recipe/arm/home-directory.ts";
import type { VcsTool } from "../../recipe/arm/workspace.ts";
import type { ScenarioInstance } from "../../recipe/vc/instance.ts";
import { setUpCleanRepository } from "../../recipe/vc/repository-setup.ts";

export const PILOT_SCENARIO_NAMES = ["selective-commit", "amend", "split", "reorder", "squash", "update"];

const armsByTool = new Map<VcsTool, Promise<Arm>>();

/** An instance's repository on the host, without the arm's enforcement, so that a test can produce any state. */
export class RepositoryFixture {
  readonly instance: ScenarioInstance;
  readonly tool: VcsTool;
  readonly root = mkdtempSync(join(tmpdir(), "lorimer-repository-"));
  readonly repo = join(this.root, "repo");
  readonly #home = join(this.root, "home");

  constructor(instance: ScenarioInstance, tool: VcsTool = "git") {
    this.instance = instance;
    this.tool = tool;
  }

  async start() {
    const arm = await armsByTool.getOrInsertComputed(this.tool, (tool) => loadArm(tool, { isManual: true }));
    writeHomeDirectory(this.#home, [this.tool]);
    mkdirSync(join(this.#home, "bin"));
    for (const [tool, { path }] of arm.toolchain.binaries) {
      symlinkSync(path, join(this.#home, "bin", tool));
    }
    const runScript = async (script: string) => void this.runBash(script);
    const { instance, root } = this;
    await setUpCleanRepository({ instance, arm, root, mountedRoot: root, runScript });
    await instance.applyUncommittedChanges(root);
    return this;
  }

  /** Runs `script` in the repository and returns its trimmed output. Throws if it fails. */
  runBash(script: string) {
    const { status, stdout, stderr } = spawnSync("bash", ["-ec", script], {
      cwd: this.repo,
      encoding: "utf8",
      stdio: ["ignore", "pipe", "pipe"],
      env: {
        ...buildHomeEnv(this.#home, [this.tool]),
        PATH: `${join(this.#home, "bin")}:${process.env.PATH}`,
        GIT_EDITOR: "true",
      },
    });
    if (status !== 0) throw new Error(`${this.instance.name}: exit ${status}\n${stdout}${stderr}`);
    return stdout.trim();
  }

  solve() {
    this.runBash(this.instance.buildReferenceScript(this.tool));
    return this;
  }

  grade() {
    return this.instance.grade(this.root, [this.tool]);
  }

  /** Runs `script` in a copy of the repository, and grades the copy. */
  async gradeCopyAfterScript(script: string) {
    const copy = new RepositoryFixture(this.instance, this.tool);
    try {
      cpSync(this.root, copy.root, { recursive: true });
      copy.runBash(script);
      return await copy.grade();
    } finally {
      copy.remove();
    }
  }

  remove() {
    rmSync(this.root, { recursive: true, force: true });
  }
}
