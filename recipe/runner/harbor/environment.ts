import { posix } from "node:path";
import { extractGuideFiles, type Harness } from "../../harness/harness.ts";
import { runSetupCommand, SETUP_COMMAND_TIMEOUT_SEC, type TaskEnvironment } from "../../task/environment.ts";
import { VoidError } from "../../util/errors.ts";
import { quoteShellArgument } from "../../util/shell.ts";
import { createHarborExec } from "./exec.ts";
import type { HarborRpcChannel } from "./rpc-channel.ts";

/** Wraps the environment that Harbor has started for a trial. */
export async function connectHarborEnvironment(
  channel: HarborRpcChannel,
  signal: AbortSignal,
): Promise<TaskEnvironment> {
  const exec = createHarborExec(channel, false);
  const { stdout } = await exec("pwd", { signal, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC });
  return {
    workdir: stdout.trim(),
    exec,
    execAsRoot: createHarborExec(channel, true),
    async writeFile(path, content) {
      const { exitCode, output } = await (typeof content === "object" && "hostPath" in content
        ? channel.uploadFile(content.hostPath, path)
        : channel.writeFile(path, content));
      if (exitCode !== 0) throw new VoidError("sandbox", `could not write ${path}: ${output.trim().slice(-1000)}`);
    },
    // Harbor stops the environment when the trial ends.
    async close() {},
  };
}

/** Writes the harness's guide to /guide, where a local environment mounts it. */
export async function uploadGuideToEnvironment(
  { execAsRoot, writeFile }: TaskEnvironment,
  harness: Harness,
  signal: AbortSignal,
): Promise<void> {
  const files = [...extractGuideFiles(harness)];
  if (files.length === 0) return;
  const dirs = files.map(([path]) => quoteShellArgument(posix.dirname(`/guide/${path}`))).join(" ");
  await runSetupCommand(execAsRoot, `mkdir -p ${dirs}`, { action: "create /guide", signal });
  await Promise.all(files.map(([path, bytes]) => writeFile(`/guide/${path}`, bytes, signal)));
}
