import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { buildBashCommandScript } from "../../sandbox/command-script.ts";
import {
  type ExecFunction,
  type SandboxExecResult,
  SIGKILL_EXIT_CODE,
  TIMEOUT_EXIT_CODE,
} from "../../sandbox/sandbox.ts";
import { DEFAULT_MAX_OUTPUT_BYTES } from "../../util/bounded-output.ts";
import { VoidError } from "../../util/errors.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { toTimerDelayMs } from "../../util/timer.ts";
import { joinHeadAndTailWithMarker } from "../../util/truncate.ts";
import type { HarborRpcChannel, RpcResponse } from "./rpc-channel.ts";

const WRAPPER_SCRIPT = readFileSync(resolvePackagePath("recipe", "runner", "harbor", "exec.sh"), "utf8");
/** Linux limits one argument to 128 KiB. */
const MAX_INLINE_SCRIPT_BYTES = 60_000;
const STOP_TIMEOUT_MS = 15_000;

/** Implements the contract of ExecFunction on any Harbor environment. */
export function createHarborExec(channel: HarborRpcChannel, asRoot: boolean): ExecFunction {
  /** Base64 keeps the command's words out of the wrapper's argv, where the agent's `pkill -f` would match them. */
  async function runScriptInHarborEnvironment(script: string, path: string): Promise<RpcResponse> {
    const options = { asRoot, hasTimeout: false };
    if (script.length <= MAX_INLINE_SCRIPT_BYTES)
      return channel.exec(`eval "$(base64 -d <<<${toBase64(script)})"`, options);
    const response = await channel.writeFile(path, script);
    return response.exitCode === 0 ? channel.exec(`. ${path}`, options) : response;
  }

  /** Gives up after STOP_TIMEOUT_MS, as the agent may have suspended or killed the wrapper. */
  function stopRunningHarborScript(dir: string, pendingResponse: Promise<RpcResponse>): Promise<RpcResponse> {
    channel.exec(`mkdir -p ${dir}/stop`, { asRoot }).catch(() => {});
    const killed = { output: "", exitCode: SIGKILL_EXIT_CODE };
    return Promise.race([pendingResponse.catch(() => killed), sleep(STOP_TIMEOUT_MS, killed, { ref: false })]);
  }

  return async (command, options) => {
    const { signal, timeoutSec = Infinity, stdin = "", maxOutputBytes = DEFAULT_MAX_OUTPUT_BYTES } = options;
    signal.throwIfAborted();
    const dir = `/tmp/.lorimer-${randomUUID()}`;
    const headBytes = Math.ceil(maxOutputBytes / 2);
    const script = `dir=${dir} head_bytes=${headBytes}; mkdir -p $dir
base64 -d >$dir/script <<<'${toBase64(buildBashCommandScript(command, ".", options))}'
base64 -d >$dir/in <<<'${toBase64(stdin)}'
${WRAPPER_SCRIPT}`;
    const pendingResponse = runScriptInHarborEnvironment(script, `${dir}.sh`);
    const interruption = Promise.withResolvers<void>();
    const interruptCommandWait = () => interruption.resolve();
    using _timer = setTimeout(interruptCommandWait, toTimerDelayMs(timeoutSec));
    using _listener = addAbortListener(signal, interruptCommandWait);
    const response = await Promise.race([pendingResponse, interruption.promise]);
    // An agent's command can make the backend fail, and is scored. A set-up command cannot.
    if (asRoot && response?.exitCode === null)
      throw new VoidError("sandbox", `Harbor could not run a command: ${response.output.slice(-1000)}`);
    if (response) return parseExecWrapperOutput(response, headBytes);
    const lastResponse = await stopRunningHarborScript(dir, pendingResponse);
    signal.throwIfAborted();
    return { ...parseExecWrapperOutput(lastResponse, headBytes), exitCode: TIMEOUT_EXIT_CODE, timedOut: true };
  };
}

function parseExecWrapperOutput({ output, exitCode }: RpcResponse, headBytes: number): SandboxExecResult {
  const [, status, stdout, stderr] = /^lorimer-result (\d+) (\S+) (\S+)/m.exec(output) ?? [];
  if (!stdout || !stderr) {
    return { stdout: "", stderr: output.slice(-headBytes), exitCode: exitCode || SIGKILL_EXIT_CODE, timedOut: false };
  }
  const decodeBase64OutputStream = (field: string) => {
    const [omittedBytes, base64 = ""] = field.split(":");
    const bytes = Buffer.from(base64, "base64");
    return joinHeadAndTailWithMarker(bytes.subarray(0, headBytes), Number(omittedBytes), bytes.subarray(headBytes));
  };
  return {
    stdout: decodeBase64OutputStream(stdout),
    stderr: decodeBase64OutputStream(stderr),
    exitCode: Number(status),
    timedOut: false,
  };
}

function toBase64(text: string): string {
  return Buffer.from(text).toString("base64");
}
