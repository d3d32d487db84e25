import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { computeGitObjectId } from "../repository/objects.ts";
import { CorruptRepositoryError, MAX_GRADED_FILE_BYTES, MAX_GRADED_TOTAL_BYTES } from "./untrusted-directory.ts";

interface ObjectRequest extends PromiseWithResolvers<Buffer> {
  id: string;
  type: string;
}

/** Reads objects from one `git cat-file --batch`, which responds in request order, and verifies their ids. */
export class ObjectReader {
  readonly #git: ChildProcessWithoutNullStreams;
  readonly #cache = new Map<string, Promise<Buffer>>();
  readonly #pendingRequests: ObjectRequest[] = [];
  #buffer: Buffer = Buffer.alloc(0);
  #totalBytes = 0;
  #error: CorruptRepositoryError | null = null;

  constructor(git: ChildProcessWithoutNullStreams) {
    this.#git = git;
    git.stderr.resume();
    git.stdout.on("data", (chunk: Buffer) => this.#error || this.#parseObjectResponses(chunk));
    git.on("close", () => this.#rejectPendingReads("is corrupt"));
  }

  readGitObject(id: string, type: string): Promise<Buffer> {
    return this.#cache.getOrInsertComputed(`${id} ${type}`, () => {
      if (this.#error) return Promise.reject(this.#error);
      const request = { id, type, ...Promise.withResolvers<Buffer>() };
      this.#pendingRequests.push(request);
      this.#git.stdin.write(`${id}\n`);
      return request.promise;
    });
  }

  /** Resolves the requests whose responses `chunk` completes. An invalid response fails all pending requests. */
  #parseObjectResponses(chunk: Buffer): void {
    this.#buffer = Buffer.concat([this.#buffer, chunk]);
    for (let request = this.#pendingRequests[0]; request; request = this.#pendingRequests[0]) {
      const bodyOffset = this.#buffer.indexOf("\n") + 1;
      if (bodyOffset === 0) return;
      const [, type, sizeText] = this.#buffer.toString("latin1", 0, bodyOffset - 1).split(" ");
      const size = Number(sizeText);
      if (type !== request.type) return void this.#rejectPendingReads(`is missing, or is not a ${request.type}`);
      if (size > MAX_GRADED_FILE_BYTES || this.#totalBytes > MAX_GRADED_TOTAL_BYTES) {
        return void this.#rejectPendingReads(
          `is too large (${size} bytes, after ${this.#totalBytes} bytes of other objects)`,
        );
      }
      if (this.#buffer.length <= bodyOffset + size) return;
      const body = this.#buffer.subarray(bodyOffset, bodyOffset + size);
      if (computeGitObjectId(type, body) !== request.id) return void this.#rejectPendingReads("does not match its id");
      this.#buffer = this.#buffer.subarray(bodyOffset + size + 1);
      this.#totalBytes += size;
      this.#pendingRequests.shift()?.resolve(body);
    }
  }

  #rejectPendingReads(problem: string): void {
    this.#error ??= new CorruptRepositoryError(`object ${this.#pendingRequests[0]?.id ?? "storage"} ${problem}`);
    for (const request of this.#pendingRequests.splice(0)) request.reject(this.#error);
  }
}
