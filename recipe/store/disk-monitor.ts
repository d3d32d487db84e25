import { statfsSync } from "node:fs";
import { PauseError } from "../util/errors.ts";

/** Below this, commands may fail with ENOSPC, and an episode's result may not fit. */
const MIN_FREE_BYTES = 8 * 2 ** 20;
/** Below this, a command can fill the disk and free it again between two polls. */
const LOW_FREE_BYTES = 2 ** 30;
const POLL_INTERVAL_MS = 100;
const NO_SPACE_PATTERN = /no space left on device/i;

/** Polls a directory's free space, because the files that fill a disk are often deleted soon after. */
export class DiskMonitor {
  readonly #dir: string;
  readonly #timer = setInterval(() => this.#pollFreeSpace(), POLL_INTERVAL_MS).unref();
  #lastFullTime = Number.NEGATIVE_INFINITY;
  #lastLowTime = Number.NEGATIVE_INFINITY;

  constructor(dir: string) {
    this.#dir = dir;
  }

  /** Throws PauseError if the disk is full. */
  assertFreeSpace(): void {
    const now = performance.now();
    this.#pollFreeSpace();
    if (this.#lastFullTime >= now) {
      throw new PauseError(`the disk that contains ${this.#dir} is full; free some space`);
    }
  }

  /** Throws PauseError if the disk was full after `since`, or low while `outputs` report ENOSPC. */
  assertDiskNotFullSince(since: number, outputs: readonly string[]): void {
    const hasReportedNoSpace = this.#lastLowTime >= since && outputs.some((text) => NO_SPACE_PATTERN.test(text));
    if (this.#lastFullTime < since && !hasReportedNoSpace) return;
    throw new PauseError(
      `the disk that contains ${this.#dir} filled during an episode; free some space, or choose another --work. Each episode may write 2 GiB, or what its task allows`,
    );
  }

  close(): void {
    clearInterval(this.#timer);
  }

  #pollFreeSpace(): void {
    try {
      const { bavail, bsize, blocks } = statfsSync(this.#dir);
      // Some network file systems report no size at all.
      if (blocks === 0) return;
      if (bavail * bsize < LOW_FREE_BYTES) this.#lastLowTime = performance.now();
      if (bavail * bsize < MIN_FREE_BYTES) this.#lastFullTime = performance.now();
    } catch {
      // The directory has moved, which its store reports.
    }
  }
}
