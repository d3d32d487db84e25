import { expect, it } from "vitest";
import { toTimerDelayMs } from "../../recipe/util/timer.ts";

it.each([
  [-1, 0],
  [0.0001, 1],
  [1.5, 1500],
  [1e7, 2 ** 31 - 1],
  [Number.POSITIVE_INFINITY, 2 ** 31 - 1],
])("converts %d seconds to a delay of %d ms", (seconds, expected) => {
  expect(toTimerDelayMs(seconds)).toBe(expected);
});
