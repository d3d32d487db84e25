import { basename, join } from "node:path";
import { readDirectoryFiles } from "../harness/directory.ts";
import type { Files } from "../harness/harness.ts";
import type { SandboxKind } from "../sandbox/sandbox.ts";
import { InputError } from "../util/errors.ts";
import { type ArmConfig, getVcsToolConfig, readArmConfig } from "./config.ts";
import { createHostToolchain } from "./host-toolchain.ts";
import { getToolInstallAdvice, type Toolchain, type ToolRequirements } from "./toolchain.ts";
import type { VcsTool } from "./workspace.ts";

export { listArmNames } from "./config.ts";

/** A tool policy and its guide, resolved against the tools installed on this machine. */
export interface Arm {
  readonly name: string;
  /** The policy as the agent reads it. A harness cannot change it. */
  readonly policy: string;
  /** The guide that a seed starts with. Its entry point is `SKILL.md`. */
  readonly guide: Files;
  /** Whether the tool wrote the guide, which then depends on the tool's version. */
  readonly isGuideGenerated: boolean;
  /** The version of each tool that the arm uses, by tool name. */
  readonly versions: Readonly<Record<string, string>>;
  /** The tools that may change Git state. Reference solutions use the first. */
  readonly writers: readonly [VcsTool, ...VcsTool[]];
  /** The tool that writes through the broker; null if git itself may write. */
  readonly brokeredTool: VcsTool | null;
  /** Bash that sets up the tools in a clean repository, given $TRUNK and $APPLIED. May be empty. */
  readonly setupScript: string;
  /** Recorded with the tool versions. It is raised when the same agent could get another score in this arm. */
  readonly revision?: number;
  readonly toolchain: Toolchain;
}

export interface ArmOptions {
  guideDir?: string | undefined;
  binary?: string | undefined;
  /** Defaults to bubblewrap on Linux and Docker elsewhere. */
  sandbox?: SandboxKind | null | undefined;
  /** Whether the tools will run on the host, without a sandbox. */
  isManual?: boolean;
}

/** Throws InputError, with the fix, for an unknown arm and for a missing or unsupported tool. */
export async function loadArm(name: string, options: ArmOptions = {}): Promise<Arm> {
  const config = readArmConfig(name);
  const customGuide = options.guideDir === undefined ? null : readGuideDirectory(options.guideDir);
  const requirements = buildToolRequirements(config, options);
  const toolchain = await createToolchain(requirements, options.sandbox);
  const [tool, ...otherWriters] = config.writers;
  const generatedGuide = customGuide ? null : await generateGuideWithTool(tool, toolchain, requirements);
  const binaries = [...toolchain.binaries];
  return {
    name,
    policy: config.policy.replace("{tools}", binaries.map(([name]) => name).join(", ")),
    guide: customGuide ?? generatedGuide ?? readGuideDirectory(join(config.dir, "guide")),
    isGuideGenerated: generatedGuide !== null,
    versions: Object.fromEntries(binaries.map(([name, { version }]) => [name, version])),
    writers: [tool, ...[...otherWriters, ...config.if_installed].filter((other) => toolchain.binaries.has(other))],
    brokeredTool: config.writers.includes("git") ? null : tool,
    setupScript: config.setup,
    revision: config.revision,
    toolchain,
  };
}

function buildToolRequirements(config: ArmConfig, { binary, isManual }: ArmOptions): ToolRequirements {
  const tools = [...config.writers, ...config.if_installed];
  const binaryOverrides: ToolRequirements["binaryOverrides"] = {};
  if (binary !== undefined) {
    const tool = tools.find((name) => tools.length === 1 || basename(binary).startsWith(name));
    if (!tool) throw new InputError(`--arm-binary ${binary}: its name must start with ${tools.join(" or ")}`);
    binaryOverrides[tool] = binary;
  }
  const required = [...new Set<VcsTool>(["git", ...config.writers])];
  return { required, optional: config.if_installed, binaryOverrides, isSandboxed: !isManual };
}

async function createToolchain(requirements: ToolRequirements, sandbox: ArmOptions["sandbox"]): Promise<Toolchain> {
  const kind = sandbox ?? (process.platform === "linux" ? "bubblewrap" : "docker");
  if (kind === "bubblewrap" || !requirements.isSandboxed) return createHostToolchain(requirements);
  return (await import("./docker-toolchain.ts")).createDockerToolchain(requirements);
}

/** Returns null if `tool` does not write a guide. */
async function generateGuideWithTool(tool: VcsTool, toolchain: Toolchain, requirements: ToolRequirements) {
  const { guide: args, rejected_guide_text: rejectedText } = getVcsToolConfig(tool);
  if (!args) return null;
  const guide = await toolchain.runToolGuideInstaller(tool, args);
  if (!rejectedText || !String(guide.get("SKILL.md")).includes(rejectedText)) return guide;
  throw new InputError(
    `this version of ${tool} is too old: its guide recommends a git write ("${rejectedText}"), which the policy ` +
      `forbids. To upgrade, ${getToolInstallAdvice(tool, requirements)}`,
  );
}

function readGuideDirectory(dir: string): Files {
  const guide = readDirectoryFiles(dir);
  if (!guide.has("SKILL.md")) throw new InputError(`${dir}: a guide needs a SKILL.md`);
  return guide;
}
