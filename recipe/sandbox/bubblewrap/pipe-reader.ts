import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { type OnReadOpts, Socket, type SocketConstructorOpts } from "node:net";
import type { BoundedOutputBuffer } from "../../util/bounded-output.ts";

/** Each read is consumed synchronously, so all pipes share one buffer. */
const readBuffer = Buffer.allocUnsafe(64 * 1024);
/** The maximum capacity of a pipe, unless the system limit was raised. */
const MAX_PIPE_BYTES = 1024 * 1024;

/** Reads another process's pipe, throttled so that endless output does not starve other episodes. */
export class PipeReader {
  readonly #fd: number;
  #sink: BoundedOutputBuffer | null;
  #socket: Socket | undefined;
  #bytesSincePause = 0;

  constructor(path: string, sink: BoundedOutputBuffer) {
    this.#sink = sink;
    this.#fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    if (!fstatSync(this.#fd).isFIFO()) {
      closeSync(this.#fd);
      throw new Error(`${path} is not a pipe`);
    }
  }

  /** Streams into the sink, and resolves when the last writer has closed the pipe. Call at most once. */
  readPipeUntilClosed(): Promise<void> {
    const options: SocketConstructorOpts & { onread: OnReadOpts } = {
      fd: this.#fd,
      readable: true,
      writable: false,
      onread: { buffer: readBuffer, callback: (byteCount) => this.#forwardChunkAndThrottle(byteCount) },
    };
    const socket = new Socket(options).on("error", () => {});
    this.#socket = socket;
    return new Promise((resolve) => socket.once("close", () => resolve()));
  }

  /** Flushes pending output to the sink. Later output is discarded, so that its writer gets no SIGPIPE. */
  flushAndDetachOutputBuffer(): void {
    const isAtEof = this.#socket?.destroyed || this.#drainPipe();
    this.#sink = null;
    if (this.#socket) return;
    if (isAtEof) closeSync(this.#fd);
    else void this.readPipeUntilClosed();
  }

  /** Returns whether it reached EOF. */
  #drainPipe(): boolean {
    try {
      for (let remainingBytes = MAX_PIPE_BYTES; remainingBytes > 0;) {
        const byteCount = readSync(this.#fd, readBuffer);
        if (byteCount === 0) return true;
        this.#sink?.appendOutputChunk(readBuffer.subarray(0, byteCount));
        remainingBytes -= byteCount;
      }
    } catch {
      // EAGAIN: the pipe is empty, and a background process still has it open.
    }
    return false;
  }

  /** Returns false to pause the socket. */
  #forwardChunkAndThrottle(byteCount: number): boolean {
    this.#sink?.appendOutputChunk(readBuffer.subarray(0, byteCount));
    // Each read has a fixed cost, so a small one counts as 1 KiB.
    this.#bytesSincePause += Math.max(byteCount, 1024);
    if (this.#bytesSincePause < MAX_PIPE_BYTES) return true;
    this.#bytesSincePause = 0;
    setTimeout(() => this.#socket?.resume(), this.#sink ? 5 : 100);
    return false;
  }
}
