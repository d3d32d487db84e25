import { randomUUID } from "node:crypto";
import { z } from "zod";
import { type EncodedResponse, encodeJsonResponse } from "../../model/provider.ts";
import type { ExecFunction, SandboxExecResult } from "../../sandbox/sandbox.ts";
import { tryParseJson } from "../../util/json.ts";
import { quoteShellArgument } from "../../util/shell.ts";

const MAX_REQUEST_BYTES = 32 * 2 ** 20;
const MAX_CONCURRENT_REQUESTS = 32;
const MAX_READ_ATTEMPTS = 3;
const READ_ERROR = new Error("could not read the agent's request: it broke the relay's pipe, or sent over 32 MiB");

const requestSchema = z.object({
  path: z.string(),
  authorization: z.string(),
  body: z.string().transform((text) => Buffer.from(text, "base64")),
});
type RelayRequest = z.infer<typeof requestSchema>;

/** Handles the requests to one path. If it throws, `runCommandWithHttpRelay` kills the command and rethrows. */
export type Route = (body: Buffer) => Promise<EncodedResponse>;

export interface RelayOptions {
  exec: ExecFunction;
  /** The argv that starts python/relay.py where `exec` runs. */
  relayCommand: string[];
  command: string[];
  stdin?: string;
  /** The bearer token that every request must have. */
  token: string;
  routes: Record<string, Route>;
  signal: AbortSignal;
}

export function encodeErrorResponse(status: number, message: string): EncodedResponse {
  return encodeJsonResponse(status, { error: { message } });
}

/**
 * Runs `command` and serves its HTTP requests through `exec` alone. Nothing listens on the host, so
 * this works without a network, on a remote Docker engine and in a cloud sandbox.
 */
export async function runCommandWithHttpRelay(options: RelayOptions): Promise<SandboxExecResult> {
  const { exec, relayCommand, command, stdin } = options;
  const spoolDir = `/tmp/.lorimer-relay-${randomUUID()}`;
  const shutdown = new AbortController();
  const signal = AbortSignal.any([options.signal, shutdown.signal]);
  const pendingReplies = new Set<Promise<void>>();
  const abortRelayWithError = (error: unknown) => shutdown.abort(error);

  async function serveRelayedHttpRequests(): Promise<void> {
    for (let index = 0; ; index++) {
      const request = await readRelayedRequestFromPipe(exec, spoolDir, index, signal);
      const pendingReply = authenticateAndRouteRequest(request, options)
        .then((reply) => exec(`cat >${spoolDir}/${index}.reply`, { signal, stdin: JSON.stringify(reply) }))
        .then(() => void pendingReplies.delete(pendingReply), abortRelayWithError);
      pendingReplies.add(pendingReply);
      if (pendingReplies.size >= MAX_CONCURRENT_REQUESTS) await Promise.race(pendingReplies);
    }
  }

  const serving = serveRelayedHttpRequests().catch(abortRelayWithError);
  try {
    const commandLine = [...relayCommand, spoolDir, ...command].map(quoteShellArgument).join(" ");
    return await exec(`mkdir -p ${spoolDir} && exec ${commandLine}`, { signal, stdin });
  } catch (error) {
    if (error !== READ_ERROR) throw error;
    return { stdout: "", stderr: READ_ERROR.message, exitCode: 1, timedOut: false };
  } finally {
    shutdown.abort();
    await serving;
  }
}

/** Retries, because an agent that cleans up processes may kill the blocked `cat`. */
async function readRelayedRequestFromPipe(
  exec: ExecFunction,
  spoolDir: string,
  index: number,
  signal: AbortSignal,
): Promise<RelayRequest> {
  const pipe = `${spoolDir}/${index}.request`;
  for (let attempt = 0; attempt < MAX_READ_ATTEMPTS; attempt++) {
    const { stdout } = await exec(`mkdir -p ${spoolDir}; mkfifo ${pipe}; cat ${pipe}`, {
      signal,
      maxOutputBytes: MAX_REQUEST_BYTES,
    });
    const { data } = requestSchema.safeParse(tryParseJson(stdout));
    if (data) return data;
  }
  throw READ_ERROR;
}

async function authenticateAndRouteRequest(
  { path, authorization, body }: RelayRequest,
  { token, routes }: RelayOptions,
): Promise<EncodedResponse> {
  if (authorization !== `Bearer ${token}`) return encodeErrorResponse(401, "the bearer token is not this episode's");
  const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
  return route?.(body) ?? encodeErrorResponse(404, `unknown path: expected one of ${Object.keys(routes).join(", ")}`);
}
