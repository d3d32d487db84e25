import type { z } from "zod";
import { getErrorMessage, InputError } from "../../util/errors.ts";
import { findExecutablesOnPath } from "../../util/executables.ts";
import { type Agent, convertRejectionToProblems } from "../agent.ts";
import { formatHarborBridgeCommand } from "../harbor-command.ts";
import { BUNDLE_MOUNT_PATH, getBundleCacheDirectory, type Requirements } from "./bundle.ts";
import { resolveDirectModelCredentials } from "./direct-access.ts";
import { resolveAgentFlags } from "./flags.ts";

export type AgentFlags = Record<string, unknown>;

/** Describes a Python agent that is installed in the task's container. Its harness is text: no code evolves. */
export interface InstalledAgentSpec {
  /** Its entry file is `NAME.json`, which holds its flags, and its reference is references/NAME.md. */
  name: string;
  /** The script in harbor/python/ that runs the agent. */
  launcher: string;
  /** Directories that the agent creates in the workdir. Hidden from version control, and removed afterwards. */
  stateDirs: string[];
  /** The flags that a candidate may set. */
  evolvedFlags: z.ZodObject;
  /** The flags that `--agent-kwarg` may set. They override the candidate's. */
  userFlags: z.ZodObject;
  /** Returns a release or a commit id, the same on every call. */
  resolveAgentVersion(): Promise<string>;
  /** Should resolve to the same packages on any later day, transitive ones included. */
  getPythonRequirements(version: string, flags: AgentFlags): Requirements;
}

export function createInstalledAgent(spec: InstalledAgentSpec): Agent {
  const { name } = spec;
  return {
    id: name,
    name,
    entryFile: `${name}.json`,
    defaultRunner: "harbor",
    referenceFile: `${name}.md`,
    assertSettings({ agentKwargs, directModel }, { files }) {
      if (!directModel && "thinking" in agentKwargs) {
        throw new InputError("--agent-kwarg thinking needs --direct-access: use --effort instead");
      }
      resolveAgentFlags(spec, files, agentKwargs);
    },
    findProblems: async ({ directModel }) => [
      ...(await convertRejectionToProblems(spec.resolveAgentVersion())),
      ...(directModel ? await convertRejectionToProblems(Promise.try(resolveDirectModelCredentials, directModel)) : []),
      ...(findExecutablesOnPath("uv")[0] ? [] : [`uv installs ${name}: put it on PATH`]),
    ],
    getVersions: async () => ({ [name]: await spec.resolveAgentVersion() }),
    async validateHarness({ files }) {
      try {
        resolveAgentFlags(spec, files, {});
        return null;
      } catch (error) {
        return getErrorMessage(error);
      }
    },
    getMounts: () => [{ source: getBundleCacheDirectory(), target: BUNDLE_MOUNT_PATH }],
    setUp: async (...args) => (await import("./install.ts")).installAgent(spec, ...args),
    run: async (...args) => (await import("./launch.ts")).runInstalledAgent(spec, ...args),
    formatHarborCommand: formatHarborBridgeCommand,
  };
}
