#!/usr/bin/env node
import { CommanderError } from "commander";
import { convertTransientErrorToPause, getErrorMessage, InputError, PauseError } from "../util/errors.ts";
import { buildCliProgram } from "./program.ts";

const INTERRUPTED_EXIT_CODE = 130;
const abortController = new AbortController();
const { signal } = abortController;

for (const signalName of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signalName, () => {
    // A second signal exits without cleanup, which the next run then performs.
    if (signal.aborted) process.exit(INTERRUPTED_EXIT_CODE);
    abortController.abort(new Error("interrupted"));
  });
}
// EPIPE from a reader that has exited, such as `head`, must not abort episodes that are being billed.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

try {
  await buildCliProgram(signal).parseAsync();
} catch (thrown) {
  const error = convertTransientErrorToPause(thrown);
  process.exitCode = getExitCodeForError(error);
  if (!(error instanceof CommanderError) && !signal.aborted) {
    const { printToStderr } = await import("./output.ts");
    const isBug = error instanceof TypeError || error instanceof RangeError;
    printToStderr(
      `${error instanceof PauseError ? "paused" : "error"}: ${isBug ? error.stack : getErrorMessage(error)}`,
    );
  }
}

function getExitCodeForError(error: unknown): number {
  if (signal.aborted) return INTERRUPTED_EXIT_CODE;
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  if (error instanceof InputError) return 2;
  return error instanceof PauseError ? 3 : 1;
}
