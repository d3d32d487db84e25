/** Invalid usage or input (exit 2). The message says what was wrong, where, and what to do. */
export class InputError extends Error {}

/** An external condition stops the run (exit 3). It can be resumed when that is fixed. */
export class PauseError extends Error {}

/** The next call or episode would exceed a cap. An episode that this interrupts is not scored. */
export class BudgetExceededError extends Error {}

/**
 * Something other than the harness failed, so the episode must not be scored.
 * `server` is an error that a request may have caused, such as a 5xx or a 403; `provider` any other
 * endpoint failure; `sandbox` a dead engine or isolate; `task` a task that cannot be built or graded.
 */
export class VoidError extends Error {
  readonly source: "provider" | "server" | "sandbox" | "task";

  constructor(source: VoidError["source"], message: string) {
    super(message);
    this.source = source;
  }
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Converts transient errors (VoidError, a full disk) to PauseError. Returns any other `error` unchanged. */
export function convertTransientErrorToPause(error: unknown): unknown {
  if (error instanceof PauseError) return error;
  if (error instanceof VoidError) return new PauseError(error.message);
  const description = `${(error as { code?: unknown } | null)?.code} ${getErrorMessage(error)}`;
  const isDiskFull = /ENOSPC|EDQUOT|SQLITE_FULL|SQLITE_IOERR_SHMSIZE|No space left/.test(description);
  return isDiskFull ? new PauseError(`the disk is full (${getErrorMessage(error)}); free some space`) : error;
}

/** Runs `operation`. If it throws InputError, appends the message to `problems` and returns null. */
export async function collectInputErrors<T>(problems: string[], operation: () => Promise<T>): Promise<T | null> {
  try {
    return await operation();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    problems.push(error.message);
    return null;
  }
}

/** Throws one InputError that lists the distinct `problems`, if there are any. */
export function assertNoProblems(problems: readonly string[]): void {
  if (problems.length > 0) throw new InputError([...new Set(problems)].join("\n"));
}
