import { randomUUID } from "node:crypto";
import type { EpisodeController } from "../../episode/controller.ts";
import type { Termination } from "../../episode/episode.ts";
import { decodeUtf8Text } from "../../harness/harness.ts";
import { SETUP_COMMAND_TIMEOUT_SEC, type TaskEnvironment } from "../../task/environment.ts";
import { createSecretRedactor } from "../../util/redaction.ts";
import { type AgentRunOptions, buildAgentInstruction } from "../agent.ts";
import { createCompletionsRoute } from "../proxy/completions-route.ts";
import { runAgentProcess } from "../proxy/process.ts";
import { createModelCallReportRoute } from "../proxy/report-route.ts";
import { createSpanRelay } from "../proxy/span-relay.ts";
import type { InstalledAgentSpec } from "./agent.ts";
import { resolveDirectModelCredentials } from "./direct-access.ts";
import { resolveAgentFlags } from "./flags.ts";
import { INSTALL_DIR } from "./install.ts";

export async function runInstalledAgent(
  spec: InstalledAgentSpec,
  environment: TaskEnvironment,
  controller: EpisodeController,
  options: AgentRunOptions,
): Promise<Termination> {
  const { harness, model, directModel, signal } = options;
  const { secrets = {}, ...direct } = directModel ? resolveDirectModelCredentials(directModel) : {};
  const spanRelay = createSpanRelay(options.tags, secrets);
  const token = randomUUID();
  const job = {
    instruction: buildAgentInstruction(options),
    files: Object.fromEntries([...harness.files].map(([path, bytes]) => [path, decodeUtf8Text(bytes)])),
    flags: resolveAgentFlags(spec, harness.files, options.agentKwargs),
    packages: `${INSTALL_DIR}/bundle/packages`,
    model,
    token,
    direct: directModel && direct,
    tags: spanRelay?.resourceAttributes ?? null,
  };
  await using _stateDirs = await createGitIgnoredDirectories(environment, spec.stateDirs, signal);
  await environment.writeFile(`${INSTALL_DIR}/job.json`, JSON.stringify(job), signal);
  const redact = createSecretRedactor(secrets);
  const sendChatRequest = controller.chat.bind(controller);
  return await runAgentProcess(controller, {
    name: spec.name,
    exec: environment.exec,
    relayCommand: [`${INSTALL_DIR}/python3`, "-IS", `${INSTALL_DIR}/relay.py`],
    command: [`${INSTALL_DIR}/python3`, "-IS", `${INSTALL_DIR}/${spec.launcher}`, `${INSTALL_DIR}/job.json`],
    token,
    redact,
    routes: {
      ...(spanRelay && { "/v1/traces": spanRelay.route }),
      ...(directModel
        ? { "/report": createModelCallReportRoute(sendChatRequest, redact) }
        : { "/v1/chat/completions": createCompletionsRoute(sendChatRequest, model) }),
    },
  });
}

/** Creates `names` in the workdir, ignored by Git, until disposed. A directory that already exists is left alone. */
async function createGitIgnoredDirectories(
  { exec }: TaskEnvironment,
  names: string[],
  signal: AbortSignal,
): Promise<AsyncDisposable> {
  const options = { signal, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC };
  const { stdout } = await exec(
    `for dir in ${names.join(" ")}; do mkdir $dir && echo '*' >$dir/.gitignore && echo $dir; done`,
    options,
  );
  const created = names.filter((name) => stdout.split("\n").includes(name)).join(" ");
  return {
    async [Symbol.asyncDispose]() {
      if (created) await exec(`rm -rf ${created}`, options).catch(() => {});
    },
  };
}
