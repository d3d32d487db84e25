import { writeDirectoryFiles } from "../harness/directory.ts";
import { getVcsToolConfig } from "./config.ts";
import { AGENT_IDENTITY, TRUNK_BRANCH, type VcsTool } from "./workspace.ts";

export const AGENT_GIT_CONFIG = `[user]
name = ${AGENT_IDENTITY.name}
email = ${AGENT_IDENTITY.email}
[core]
trustCtime = false
[init]
defaultBranch = ${TRUNK_BRANCH}
[gc]
auto = 0
[maintenance]
auto = false
[safe]
directory = *
`;

/** Writes a HOME in which the tools have the agent's identity, and no telemetry or background work. */
export function writeHomeDirectory(dir: string, tools: readonly VcsTool[]): void {
  const files = tools.flatMap((tool) => Object.entries(getVcsToolConfig(tool).home));
  files.push([".gitconfig", AGENT_GIT_CONFIG]);
  writeDirectoryFiles(dir, new Map(files.map(([path, text]) => [path, Buffer.from(text)])));
}

/** Returns the environment variables for a `home` that `writeHomeDirectory` wrote. */
export function buildHomeEnv(home: string, tools: readonly VcsTool[]): Record<string, string> {
  return {
    HOME: home,
    XDG_CONFIG_HOME: `${home}/.config`,
    TZ: "UTC",
    PAGER: "cat",
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_TERMINAL_PROMPT: "0",
    JJ_USER: AGENT_IDENTITY.name,
    JJ_EMAIL: AGENT_IDENTITY.email,
    ...Object.fromEntries(tools.flatMap((tool) => Object.entries(getVcsToolConfig(tool).env))),
  };
}
