import { closeSync, openSync, readSync, realpathSync, statSync } from "node:fs";
import type { Files } from "../harness/harness.ts";
import type { Sandbox, SandboxKind, SandboxSpec } from "../sandbox/sandbox.ts";
import { InputError } from "../util/errors.ts";
import { findExecutablesOnPath, isExecutable } from "../util/executables.ts";
import { getVcsToolConfig } from "./config.ts";
import type { VcsTool } from "./workspace.ts";

export interface ToolBinary {
  /** The real path, on the host or in the container. */
  path: string;
  version: string;
}

export type ToolBinaries = ReadonlyMap<VcsTool, ToolBinary>;

/** An arm's binaries, and the kind of sandbox that they run in. */
export interface Toolchain {
  readonly kind: SandboxKind;
  readonly binaries: ToolBinaries;
  /** Changes when a binary or the image is replaced, even by one that reports the same version. */
  readonly fingerprint: string;
  /** Runs `tool` with `args` and an output directory, and returns the files that it wrote there. */
  runToolGuideInstaller(tool: VcsTool, args: readonly string[]): Promise<Files>;
  /** Maps the `path` of one of `binaries` to its path inside a sandbox. */
  toSandboxPath(path: string): string;
  /** Opens a sandbox that contains `binaries`, with GIT_EXEC_PATH set. */
  openSandbox(spec: SandboxSpec): Promise<Sandbox>;
}

export interface ToolRequirements {
  required: readonly VcsTool[];
  optional: readonly VcsTool[];
  /** Paths given by --arm-binary. */
  binaryOverrides: Partial<Record<VcsTool, string>>;
  isSandboxed: boolean;
}

export interface CommandResult {
  ok: boolean;
  /** Standard output followed by standard error, trimmed. */
  output: string;
}

/** Resolves each tool. An optional tool is left out if it is missing or unsupported. */
export async function resolveToolBinaries(
  { required, optional, binaryOverrides }: ToolRequirements,
  resolveBinary: (tool: VcsTool) => Promise<ToolBinary>,
): Promise<Map<VcsTool, ToolBinary>> {
  const tools = [...required, ...optional];
  const results = await Promise.allSettled(tools.map(resolveBinary));
  const binaries = new Map<VcsTool, ToolBinary>();
  for (const [index, result] of results.entries()) {
    const tool = tools[index] as VcsTool;
    const isRequired = required.includes(tool) || tool in binaryOverrides;
    if (result.status === "fulfilled") binaries.set(tool, result.value);
    else if (isRequired || !(result.reason instanceof InputError)) throw result.reason;
  }
  return binaries;
}

/** Returns the override for `tool`, or else the first usable binary on PATH. Throws InputError if there is none. */
export function resolveToolPath(tool: VcsTool, requirements: ToolRequirements): string {
  const override = requirements.binaryOverrides[tool];
  if (override !== undefined && !isExecutable(override)) {
    throw new InputError(`--arm-binary ${override}: not an executable file`);
  }
  const paths = override === undefined ? findExecutablesOnPath(tool) : [realpathSync(override)];
  const usablePath = paths.find((path) => !requirements.isSandboxed || isElfBinary(path));
  if (usablePath) return usablePath;
  const problem = paths[0]
    ? `${paths[0]} is a script or another system's binary, and the sandbox needs a Linux build of ${tool} itself`
    : `${tool} is not on PATH`;
  throw new InputError(`${problem}: ${getToolInstallAdvice(tool, requirements)}`);
}

/** The sandbox is always Linux, so on another system a native installation is of no use to it. */
export function getToolInstallAdvice(tool: VcsTool, { isSandboxed }: Pick<ToolRequirements, "isSandboxed">): string {
  const { install, install_linux: installLinux } = getVcsToolConfig(tool);
  if (!installLinux) return install;
  return isSandboxed && process.platform !== "linux"
    ? `${installLinux}, and pass the binary with --arm-binary`
    : `${install}, and put it first on PATH or pass it with --arm-binary`;
}

function isElfBinary(path: string): boolean {
  return readFilePrefix(path, 4).toString("latin1") === "\x7fELF";
}

export function readFilePrefix(path: string, maxBytes: number): Buffer {
  const bytes = Buffer.alloc(Math.min(statSync(path).size, maxBytes));
  const fd = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(fd, bytes));
  } finally {
    closeSync(fd);
  }
}

/** Identifies a file's content without reading it: a build of `but` is over 100 MB. */
export function getFileFingerprint(path: string): string {
  const { size, ctimeMs } = statSync(path);
  return `${path} ${size} ${ctimeMs}`;
}

/** Parses the `output` of `TOOL --version`. Throws InputError about `source` if it is another program or too old. */
export function parseToolVersion(
  tool: VcsTool,
  { source, output }: { source: string; output: string },
  requirements: ToolRequirements,
): string {
  const { minimum = "0" } = getVcsToolConfig(tool);
  const version = new RegExp(`^${tool} (?:version )?((?:\\d+\\.\\d+|dev\\b)\\S*)`, "m").exec(output)?.[1];
  if (version && isVersionAtLeast(version, minimum)) return version;
  const problem = version
    ? `is ${tool} ${version}; ${minimum} or newer is needed`
    : `gave no version of ${tool} ("${output.slice(0, 300)}")`;
  throw new InputError(`${source} ${problem}: ${getToolInstallAdvice(tool, requirements)}`);
}

/** A `version` without a number, such as "dev", counts as the newest. */
export function isVersionAtLeast(version: string, minimum: string): boolean {
  const padVersionNumbers = (text: string) => text.replace(/\d+/g, (digits) => digits.padStart(9, "0"));
  return padVersionNumbers(version) >= padVersionNumbers(minimum);
}

/** Returns the oldest git that this `version` of `tool` is known to need for fetch and push. */
export function getMinimumGitVersion(tool: VcsTool, version: string): string {
  const entries = Object.entries(getVcsToolConfig(tool).remote_git);
  return entries.findLast(([toolVersion]) => isVersionAtLeast(version, toolVersion))?.[1] ?? "0";
}
