export const VCS_TOOLS = ["git", "jj", "but"] as const;
export type VcsTool = (typeof VCS_TOOLS)[number];

/** Relative to an instance's root: the repository, and the directory of its bare remotes, which always exists. */
export const REPOSITORY_DIR = "repo";
export const REMOTES_DIR = "remotes";
export const TRUNK_BRANCH = "main";

/** The agent's Git identity in every arm. */
export const AGENT_IDENTITY = { name: "Agent", email: "agent@example.invalid" } as const;

/** Paths inside a sandbox. The scripts in shims/ hard-code them too. */
export const SANDBOX_WORKSPACE_DIR = "/workspace";
export const SANDBOX_HOME_DIR = "/home/agent";
export const SANDBOX_TOOLS_DIR = "/lorimer";
export const SANDBOX_REPOSITORY_DIR = `${SANDBOX_WORKSPACE_DIR}/${REPOSITORY_DIR}`;
