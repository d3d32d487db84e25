import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { type Duplex, Writable } from "node:stream";
import type { Container } from "dockerode";
import { BoundedOutputBuffer } from "../../util/bounded-output.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import { escapeForPrintf } from "../command-script.ts";
import type { RunningCommand } from "../running-command.ts";
import { type SandboxExecOptions, SIGKILL_EXIT_CODE } from "../sandbox.ts";

/** Comments are stripped, because the script is passed in argv, where `pkill -f` could match their words. */
const WRAPPER_SCRIPT = readFileSync(resolvePackagePath("recipe/sandbox/docker/exec.sh"), "utf8").replace(
  /^\s*#.*\n/gm,
  "",
);
const EXIT_CODE_DIGITS = 3;
/** How long a killed command has to report its exit. It never does if the agent has stopped the wrapper. */
const STREAM_CLOSE_TIMEOUT_MS = 10_000;
const MAX_BURST_BYTES = 1024 * 1024;

interface ContainerCommandRequest extends Partial<SandboxExecOptions> {
  script: string;
  user: string | undefined;
  maxFileKib: number;
}

/**
 * Starts `request.script` in a running container, through exec.sh. The command also finishes when
 * `containerRemoved` resolves: an engine that removes the container before it sees the command exit
 * leaves the stream open.
 */
export async function startContainerCommand(
  container: Container,
  containerRemoved: Promise<void>,
  request: ContainerCommandRequest,
): Promise<RunningCommand> {
  const marker = randomUUID();
  const payloads = [request.script, request.stdin ?? ""].map(escapeForPrintf);
  const wrapperArguments = [...payloads.map((payload) => payload.length), request.maxFileKib].map(String);
  const execution = await container.exec({
    Cmd: ["bash", "-c", WRAPPER_SCRIPT, "bash", ...wrapperArguments],
    User: request.user,
    WorkingDir: "/",
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    abortSignal: request.signal,
  });
  const stream = await execution.start({ hijack: true, stdin: true });
  const stdout = new MarkerDelimitedOutput(marker, request.maxOutputBytes);
  const stderr = new MarkerDelimitedOutput(marker, request.maxOutputBytes);
  const streamEnded = new Promise((resolve) => stream.on("error", resolve).on("end", resolve).on("close", resolve));
  container.modem.demuxStream(stream, stdout, stderr);
  throttleStream(stream);
  stream.write(Buffer.concat([Buffer.from(`${marker}\n`), ...payloads]));
  const scheduleStreamDestroy = () => setTimeout(() => stream.destroy(), STREAM_CLOSE_TIMEOUT_MS).unref();
  const waitForExecResult = async () => {
    await Promise.race([Promise.all([stdout.markerReceived, stderr.markerReceived]), streamEnded, containerRemoved]);
    // A half-close lets the engine keep draining what a background service writes.
    stream.end();
    const exitCode = stdout.exitCode ?? (await execution.inspect().catch(() => null))?.ExitCode ?? SIGKILL_EXIT_CODE;
    scheduleStreamDestroy();
    return { stdout: stdout.flushAndGetOutputText(), stderr: stderr.flushAndGetOutputText(), exitCode };
  };
  return {
    finished: waitForExecResult(),
    kill() {
      if (stream.writable) stream.write("kill\n");
      scheduleStreamDestroy();
    },
  };
}

/** Pauses after each `MAX_BURST_BYTES`, so that endless output does not starve other episodes. */
function throttleStream(stream: Duplex): void {
  let bytesSincePause = 0;
  stream.on("data", (chunk: Buffer) => {
    bytesSincePause += chunk.length;
    if (bytesSincePause < MAX_BURST_BYTES) return;
    bytesSincePause = 0;
    stream.pause();
    setTimeout(() => stream.resume(), 10);
  });
}

/** Collects one output stream of a command, up to the marker that exec.sh writes when it exits. */
class MarkerDelimitedOutput extends Writable {
  exitCode: number | null = null;
  readonly markerReceived = new Promise<void>((resolve) => this.once("marker", resolve));
  readonly #marker: string;
  readonly #output: BoundedOutputBuffer;
  /** The most recent bytes, which may be the start of the marker. */
  #pendingBytes: Buffer = Buffer.alloc(0);

  constructor(marker: string, maxBytes: number | undefined) {
    super();
    this.#marker = marker;
    this.#output = new BoundedOutputBuffer(maxBytes);
  }

  override _write(chunk: Buffer, _encoding: string, callback: () => void): void {
    if (this.exitCode === null) this.#scanOutputForExitMarker(Buffer.concat([this.#pendingBytes, chunk]));
    callback();
  }

  /** Returns all output, including the pending bytes. Call it once. */
  flushAndGetOutputText(): string {
    this.#output.appendOutputChunk(this.#pendingBytes);
    return this.#output.getBufferedOutputText();
  }

  #scanOutputForExitMarker(bytes: Buffer): void {
    const trailerLength = this.#marker.length + EXIT_CODE_DIGITS;
    const markerIndex = bytes.indexOf(this.#marker);
    const hasTrailer = markerIndex >= 0 && markerIndex + trailerLength <= bytes.length;
    const outputEnd = hasTrailer ? markerIndex : Math.max(0, bytes.length - trailerLength);
    this.#output.appendOutputChunk(bytes.subarray(0, outputEnd));
    this.#pendingBytes = bytes.subarray(hasTrailer ? bytes.length : outputEnd);
    if (!hasTrailer) return;
    this.exitCode = Number(bytes.toString("latin1", markerIndex + this.#marker.length, markerIndex + trailerLength));
    this.emit("marker");
  }
}
