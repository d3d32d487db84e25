import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { AgentClock } from "../../recipe/episode/clock.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function createClock(timeoutSec: number) {
  const onTimeout = vi.fn();
  return { clock: new AgentClock(timeoutSec, onTimeout), onTimeout };
}

test("charges no time before start(), and a second start() has no effect", () => {
  const { clock, onTimeout } = createClock(10);
  clock.updateActivityCount("commands", 1);
  vi.advanceTimersByTime(60_000);
  clock.start();
  vi.advanceTimersByTime(9_000);
  clock.start();
  expect(clock.elapsedSec).toBe(9);
  expect(onTimeout).not.toHaveBeenCalled();
  vi.advanceTimersByTime(1_001);
  expect(onTimeout).toHaveBeenCalledOnce();
});

test("start() has no effect after stop()", () => {
  const { clock, onTimeout } = createClock(1);
  clock.stop();
  clock.start();
  vi.advanceTimersByTime(5_000);
  expect(clock.elapsedSec).toBe(0);
  expect(onTimeout).not.toHaveBeenCalled();
});

test("refunds a failed attempt and pauses during the wait, but keeps the time before the call", () => {
  const { clock, onTimeout } = createClock(10);
  clock.start();
  vi.advanceTimersByTime(2_000);
  clock.updateActivityCount("calls", 1);
  vi.advanceTimersByTime(30_000);
  clock.recordModelCallWaitState(true, 99_000);
  vi.advanceTimersByTime(30_000);
  clock.recordModelCallWaitState(false, 0);
  vi.advanceTimersByTime(1_000);
  clock.updateActivityCount("calls", -1);
  expect(clock.elapsedSec).toBe(3);
  expect(onTimeout).not.toHaveBeenCalled();
});

test("a timeout above the maximum timer delay does not fire early", () => {
  const { clock, onTimeout } = createClock(1e7);
  clock.start();
  vi.advanceTimersByTime(2 ** 32);
  expect(onTimeout).not.toHaveBeenCalled();
});
