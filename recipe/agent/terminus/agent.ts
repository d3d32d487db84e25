import { findHarborInstallation } from "../../harbor/installation.ts";
import { findSandboxProblems } from "../../sandbox/preflight.ts";
import { runSetupCommand } from "../../task/environment.ts";
import { type Agent, assertGatewayAgentSettings, convertRejectionToProblems } from "../agent.ts";
import { formatHarborRunCommand } from "../harbor-command.ts";

/** The options of Terminus 2 that do not affect its model, its endpoint or its recording. */
const KNOWN_KWARGS = [
  "max_turns",
  "parser_name",
  "temperature",
  "enable_summarize",
  "proactive_summarization_threshold",
  "model_info",
  "tmux_pane_width",
  "tmux_pane_height",
  "interleaved_thinking",
];
const INSTALL_TMUX_SCRIPT = `command -v tmux ||
  { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y tmux; } ||
  apk add tmux || dnf install -y tmux || yum install -y tmux || pacman -Sy --noconfirm tmux`;

/** A Python subclass of Harbor's Terminus 2. Under every runner, the base class comes from the installed Harbor. */
export const terminusAgent: Agent = {
  id: "terminus-2",
  name: "Terminus 2",
  entryFile: "agent.py",
  defaultRunner: "harbor",
  referenceFile: "terminus-2.md",
  assertSettings: (settings) => assertGatewayAgentSettings(settings, KNOWN_KWARGS),
  findProblems: listMissingTerminusPrerequisites,
  getVersions: async () => ({ harbor: (await findHarborInstallation()).version }),
  async validateHarness(harness, options) {
    // A missing prerequisite is not the harness's fault, and `findProblems` reports it.
    if ((await listMissingTerminusPrerequisites()).length > 0) return null;
    return (await import("./sandbox.ts")).validateTerminusHarness(harness, options);
  },
  async setUp({ execAsRoot }, { signal }) {
    await runSetupCommand(execAsRoot, INSTALL_TMUX_SCRIPT, { action: "install tmux", signal });
  },
  run: async (...args) => (await import("./sandbox.ts")).runTerminus(...args),
  formatHarborCommand: ({ dir, model, api, effort, agentKwargs }) =>
    formatHarborRunCommand(dir, "agent:Agent", `openai/${model ?? "MODEL"}`, {
      record_terminal_session: false,
      use_responses_api: api === "responses" || undefined,
      reasoning_effort: effort ?? undefined,
      ...agentKwargs,
    }),
};

async function listMissingTerminusPrerequisites(): Promise<string[]> {
  const sandboxProblems = await findSandboxProblems("bubblewrap");
  return [
    ...(await convertRejectionToProblems(findHarborInstallation())),
    ...sandboxProblems.map((problem) => `evolved Python runs only in bubblewrap, on Linux: ${problem}`),
  ];
}
