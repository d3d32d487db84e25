import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import type { EpisodeController } from "../../episode/controller.ts";
import { findHarborInstallation, resolveHarborPythonFile, TELEMETRY_DISABLED_ENV } from "../../harbor/installation.ts";
import { writeDirectoryFiles } from "../../harness/directory.ts";
import type { Harness } from "../../harness/harness.ts";
import { encodeJsonResponse } from "../../model/provider.ts";
import { openBubblewrapSandbox } from "../../sandbox/bubblewrap/sandbox.ts";
import type { ExecFunction } from "../../sandbox/sandbox.ts";
import { tryParseJson } from "../../util/json.ts";
import { createScratchDirectory, removeScratchDirectory } from "../../util/scratch-directory.ts";
import { quoteShellArgument } from "../../util/shell.ts";
import { type Agent, buildAgentInstruction } from "../agent.ts";
import { execRequestSchema } from "../exec-request.ts";
import { createCompletionsRoute } from "../proxy/completions-route.ts";
import { convertExitToTermination, runAgentProcess } from "../proxy/process.ts";
import { encodeErrorResponse, type Route } from "../proxy/relay.ts";

const HARNESS_DIR = "/harness";
const SCRIPTS_DIR = "/lorimer";
const LOAD_TIMEOUT_SEC = 120;

export const runTerminus: Agent["run"] = (environment, controller, options) => {
  const { harness, scratchDir, model, agentKwargs } = options;
  const token = randomUUID();
  const job = { token, model, kwargs: agentKwargs, harness: HARNESS_DIR, instruction: buildAgentInstruction(options) };
  return withPythonSandbox(harness, scratchDir, (exec, python) =>
    runAgentProcess(controller, {
      name: "terminus-2",
      exec,
      relayCommand: [python, "-I", `${SCRIPTS_DIR}/relay.py`],
      command: [python, "-I", `${SCRIPTS_DIR}/run_terminus.py`],
      stdin: JSON.stringify(job),
      token,
      routes: {
        "/v1/chat/completions": createCompletionsRoute((request) => controller.chat(request), model),
        "/exec": createExecRoute(controller, environment.exec),
      },
    }),
  );
};

/** Imports and constructs the harness's class. */
export const validateTerminusHarness: Agent["validateHarness"] = (harness, { scratchDir, signal, agentKwargs }) =>
  withPythonSandbox(harness, scratchDir, async (exec, python) => {
    const stdin = JSON.stringify({ token: "none", model: "none", kwargs: agentKwargs, harness: HARNESS_DIR });
    const command = `${quoteShellArgument(python)} -I ${SCRIPTS_DIR}/run_terminus.py`;
    const result = await exec(command, { stdin, signal, timeoutSec: LOAD_TIMEOUT_SEC });
    return result.timedOut ? `agent.py did not load in ${LOAD_TIMEOUT_SEC} s` : convertExitToTermination(result).error;
  });

/**
 * Harbor would import evolved Python into a process with access to the tests, the keys and the
 * Docker socket. This sandbox has only Harbor's Python and the harness, read-only, and no network.
 */
async function withPythonSandbox<T>(
  harness: Harness,
  scratchDir: string,
  callback: (exec: ExecFunction, python: string) => Promise<T>,
): Promise<T> {
  const { python, prefixes } = await findHarborInstallation();
  const pythonPaths = [...new Set(prefixes)]
    .filter((prefix) => prefix !== "/usr")
    .flatMap((prefix) => ["bin", "lib", "lib64", "pyvenv.cfg"].map((name) => join(prefix, name)))
    .filter(existsSync);
  await using cleanup = new AsyncDisposableStack();
  const harnessDir = cleanup.adopt(createScratchDirectory(scratchDir, "terminus"), removeScratchDirectory);
  writeDirectoryFiles(harnessDir, harness.files);
  const mounts = [
    ...pythonPaths.map((path) => ({ source: path, target: path })),
    { source: resolveHarborPythonFile(""), target: SCRIPTS_DIR },
    { source: harnessDir, target: HARNESS_DIR },
  ].map((mount) => ({ ...mount, writable: false }));
  const sandbox = await openBubblewrapSandbox({
    mounts,
    workdir: "/tmp",
    env: TELEMETRY_DISABLED_ENV,
    network: false,
    scratchDir,
  });
  cleanup.defer(() => sandbox.close());
  return await callback(sandbox.exec, python);
}

function createExecRoute(controller: EpisodeController, exec: ExecFunction): Route {
  return async (body) => {
    const { data, error } = execRequestSchema.safeParse(tryParseJson(body));
    if (error) return encodeErrorResponse(400, z.prettifyError(error));
    const { command, ...options } = data;
    return encodeJsonResponse(200, await controller.exec(exec, command, options));
  };
}
