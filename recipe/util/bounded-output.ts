import { joinHeadAndTailWithMarker } from "./truncate.ts";

export const DEFAULT_MAX_OUTPUT_BYTES = 256 * 1024;

/** Keeps the head and the tail of a stream of any length, in bounded memory. */
export class BoundedOutputBuffer {
  readonly #maxBytes;
  readonly #head: Buffer[] = [];
  #tail: Buffer[] = [];
  #headBytes = 0;
  #tailBytes = 0;
  #totalBytes = 0;

  constructor(maxBytes = DEFAULT_MAX_OUTPUT_BYTES) {
    this.#maxBytes = maxBytes;
  }

  /** Copies what it keeps, so the caller may reuse `chunk`. */
  appendOutputChunk(chunk: Uint8Array): void {
    this.#totalBytes += chunk.length;
    const headCapacity = Math.min(chunk.length, Math.ceil(this.#maxBytes / 2) - this.#headBytes);
    if (headCapacity > 0) this.#head.push(Buffer.from(chunk.subarray(0, headCapacity)));
    this.#headBytes += headCapacity;
    if (headCapacity === chunk.length) return;
    this.#tail.push(Buffer.from(chunk.subarray(headCapacity)));
    this.#tailBytes += chunk.length - headCapacity;
    if (this.#tailBytes > 2 * this.#maxBytes) {
      const retained = this.#getRetainedOutputTail();
      this.#tail = [retained];
      this.#tailBytes = retained.length;
    }
  }

  getBufferedOutputText(): string {
    const tail = this.#getRetainedOutputTail();
    const omitted = this.#totalBytes - this.#headBytes - tail.length;
    return joinHeadAndTailWithMarker(Buffer.concat(this.#head), omitted, tail);
  }

  #getRetainedOutputTail(): Buffer {
    const excessBytes = this.#tailBytes - Math.floor(this.#maxBytes / 2);
    return Buffer.concat(this.#tail).subarray(Math.max(0, excessBytes));
  }
}
