import { expect, test } from "vitest";
import {
  computeAllKPassProbability,
  computePairedTInterval,
  computeTCriticalValue95,
  computeWilsonInterval,
} from "../../recipe/util/statistics.ts";

test("the standard statistics match reference values", () => {
  const toApproximateMatchers = (values: number[]) => values.map((value) => expect.closeTo(value, 2));
  expect([1, 4, 5, 10, 30].map(computeTCriticalValue95)).toEqual(
    toApproximateMatchers([12.706, 2.776, 2.571, 2.228, 2.042]),
  );
  expect(computeWilsonInterval(8, 10)).toEqual(toApproximateMatchers([0.4902, 0.9433]));
  expect(computeWilsonInterval(0, 10)).toEqual(toApproximateMatchers([0, 0.2775]));
  expect([
    computeAllKPassProbability(3, 5, 2),
    computeAllKPassProbability(1, 5, 2),
    computeAllKPassProbability(5, 5, 5),
  ]).toEqual(toApproximateMatchers([0.3, 0, 1]));
  const families = ["a", "a", "b", "c"];
  const differences = [0, 2, 2, 3].map((difference, index) => ({ family: families[index], difference }));
  expect(computePairedTInterval(differences)).toEqual({
    difference: 2,
    interval: toApproximateMatchers([-0.484, 4.484]),
  });
});
