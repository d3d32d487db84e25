import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, relative, resolve } from "node:path";
import { execa } from "execa";
import { type MockModel, startMockModel } from "./mock-model.ts";

export const CURRENT_CHECKOUT = resolve(import.meta.dirname, "../..");

/** Programs whose presence changes campaign ids or `doctor` output. */
const OPTIONAL_PROGRAMS = ["jj", "but", "harbor", "docker", "uv"];
const EXCLUDED_VARIABLES = /^(OPENAI_|OTEL_|LOGFIRE_|LORIMER_|DOCKER_|PYDANTIC_DEEP_)/;

/**
 * A temporary working directory and a mock model for running the built package in `checkout`.
 * Child processes see no optional program and no Docker engine, so output is machine-independent.
 */
export class Project implements AsyncDisposable {
  readonly checkout: string;
  readonly model: MockModel;
  readonly directory: string;
  readonly #binDirectory: string;
  readonly #root: string;
  readonly #env: NodeJS.ProcessEnv;

  static async create(checkout = CURRENT_CHECKOUT): Promise<Project> {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "released-")));
    return new Project(checkout, root, await startMockModel(root));
  }

  private constructor(checkout: string, root: string, model: MockModel) {
    this.checkout = realpathSync(checkout);
    this.model = model;
    this.#root = root;
    this.directory = join(this.#root, "project");
    this.#binDirectory = join(this.#root, "bin");
    const tempDirectory = join(this.#root, "tmp");
    for (const path of [this.directory, this.#binDirectory, tempDirectory]) mkdirSync(path);
    const searchPath = getSearchPath().map((path, index) =>
      hideOptionalPrograms(path, join(this.#root, `path-${index}`)),
    );
    const inherited = Object.entries(process.env).filter(([key]) => !EXCLUDED_VARIABLES.test(key));
    this.#env = {
      ...Object.fromEntries(inherited),
      PATH: [this.#binDirectory, ...searchPath].join(delimiter),
      TMPDIR: tempDirectory,
      DOCKER_HOST: `unix://${this.#root}/missing.sock`,
      LORIMER_HARBOR: join(this.#root, "missing-harbor"),
    };
  }

  /** Puts the optional program `name` on the child processes' PATH. */
  exposeProgram(name: string): void {
    const path = findProgram(name);
    if (!path) throw new Error(`${name} is not on PATH`);
    symlinkSync(path, join(this.#binDirectory, name));
  }

  resolvePath(...segments: string[]): string {
    return resolve(this.directory, ...segments);
  }

  writeFiles(files: Record<string, string>): void {
    for (const [name, content] of Object.entries(files)) {
      const path = this.resolvePath(name);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
    }
  }

  readText(...segments: string[]): string {
    return readFileSync(this.resolvePath(...segments), "utf8");
  }

  /** Returns the sorted, relative paths of all files under `directory`. */
  listFiles(directory: string): string[] {
    const root = this.resolvePath(directory);
    return readdirSync(root, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => relative(root, join(entry.parentPath, entry.name)))
      .sort();
  }

  readLog(campaignId: string) {
    // The last element is empty, or a line that a running process has only partly written.
    const lines = this.readText("work", campaignId, "log.jsonl").split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line));
  }

  /** Returns the absolute paths of the entry points that the checkout's package.json declares. */
  getEntryPoints(): { cli: string; library: string; types: string } {
    const { bin, exports } = JSON.parse(this.readText(this.checkout, "package.json"));
    return {
      cli: join(this.checkout, bin.lorimer),
      library: join(this.checkout, exports["."].default),
      types: join(this.checkout, exports["."].types),
    };
  }

  spawnNode(args: string[], extraEnv: NodeJS.ProcessEnv = {}) {
    return execa(process.execPath, args, {
      cwd: this.directory,
      env: { ...this.#env, ...extraEnv },
      extendEnv: false,
      stdin: "ignore",
      reject: false,
    });
  }

  /** Splits `command` on unquoted spaces. The argument `URL` becomes the mock model's base URL. */
  spawnCli(command: string, extraEnv?: NodeJS.ProcessEnv) {
    const args = [...command.matchAll(/"([^"]*)"|\S+/g)].map(([word, quoted]) =>
      word === "URL" ? this.model.baseUrl : (quoted ?? word),
    );
    return this.spawnNode([this.getEntryPoints().cli, ...args], extraEnv);
  }

  /** Returns the standard output of `command`. Throws unless it exits with one of `exitCodes`. */
  async runCli(command: string, exitCodes = [0]): Promise<string> {
    const { exitCode, stdout, stderr } = await this.spawnCli(command);
    if (exitCode !== undefined && exitCodes.includes(exitCode)) return stdout;
    throw new Error(`\`${command}\` exited with ${exitCode}, expected ${exitCodes}:\n${stderr}`);
  }

  async runJson(command: string, exitCodes = [0]) {
    return JSON.parse(await this.runCli(`${command} --json`, exitCodes));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.model.close();
    rmSync(this.#root, { recursive: true, force: true });
  }
}

/** Searches the PATH of this process, on which optional programs are still visible. */
export function findProgram(name: string): string | undefined {
  return getSearchPath()
    .map((directory) => join(directory, name))
    .find(existsSync);
}

function getSearchPath(): string[] {
  return (process.env.PATH ?? "").split(delimiter).map((directory) => resolve(directory));
}

/** Returns `directory` if it has no optional program, else `replacement` with links to the rest. */
function hideOptionalPrograms(directory: string, replacement: string): string {
  if (!OPTIONAL_PROGRAMS.some((name) => existsSync(join(directory, name)))) return directory;
  mkdirSync(replacement);
  for (const name of readdirSync(directory)) {
    if (OPTIONAL_PROGRAMS.includes(name)) continue;
    symlinkSync(join(directory, name), join(replacement, name));
  }
  return replacement;
}
