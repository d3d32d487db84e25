/** Node fires a timer at once when its delay exceeds this. */
const MAX_TIMER_DELAY_MS = 2 ** 31 - 1;

/** Converts `seconds`, which may be negative or infinite, to a delay that every timer API accepts. */
export function toTimerDelayMs(seconds: number): number {
  return Math.min(Math.max(Math.ceil(seconds * 1000), 0), MAX_TIMER_DELAY_MS);
}
