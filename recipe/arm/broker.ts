import { randomUUID } from "node:crypto";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { VoidError } from "../util/errors.ts";
import { SANDBOX_TOOLS_DIR, type VcsTool } from "./workspace.ts";

const SOCKET_PATH = `${SANDBOX_TOOLS_DIR}/run/broker`;
const STOP_COMMAND = `perl -e 'require "${SANDBOX_TOOLS_DIR}/lib/Ipc.pm"; Ipc::send_request(["stop"])'`;
const TIMEOUT_SEC = 60;

/** The git writes that the broker did not run, as command lines. */
export interface RefusedGitCommands {
  /** Started by the agent. */
  violations: string[];
  /** Started by the tool itself, so the agent is not at fault. */
  denials: string[];
}

/** The agent's sandbox must be closed first. */
export type StopBroker = (signal: AbortSignal) => Promise<RefusedGitCommands>;

/**
 * Starts shims/broker.pl in `writer`, the sandbox where Git state is writable, and checks that `tool`
 * is reachable from `agent`. Closing `writer` also stops the broker.
 */
export async function startGitWriteBroker(
  tool: VcsTool,
  { writer, agent }: { writer: Sandbox; agent: Sandbox },
  signal: AbortSignal,
): Promise<StopBroker> {
  // The agent can make the tool write to the broker's stdout through /proc, for example with JJ_TRACE. So a denial
  // needs a token that is in neither argv nor the environment, and every other line counts as a violation.
  const denialToken = randomUUID();
  const brokerResult = writer.exec(`exec perl ${SANDBOX_TOOLS_DIR}/lib/broker.pl ${tool}`, {
    signal: new AbortController().signal,
    stdin: denialToken,
  });
  const healthCheck = agent.exec(`until [ -S ${SOCKET_PATH} ]; do sleep 0.003; done; ${tool} --version`, {
    signal,
    timeoutSec: TIMEOUT_SEC,
    env: { LORIMER_INSIDE: "1" },
  });
  const { exitCode, stderr } = await Promise.race([brokerResult, healthCheck]);
  if (exitCode !== 0) throw new VoidError("sandbox", `${tool} does not run in the sandbox: ${stderr.trim()}`);
  return async (signal) => {
    const { exitCode } = await writer.exec(STOP_COMMAND, { signal, timeoutSec: TIMEOUT_SEC });
    // The health check passed, so the agent caused this failure: the episode is scored, not void.
    if (exitCode !== 0) await writer.close();
    const lines = (await brokerResult).stdout.split("\n").filter(Boolean);
    return {
      violations: lines.filter((line) => !line.startsWith(denialToken)),
      denials: lines.filter((line) => line.startsWith(denialToken)).map((line) => line.slice(denialToken.length)),
    };
  };
}
