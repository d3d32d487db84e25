import { expect, test } from "vitest";
import { formatMeanReward, formatPercentagePoints, formatTerminalTable } from "../../recipe/util/format.ts";

test("a line feed in a cell does not add a table row", () => {
  const rows = [
    ["Name", "Count"],
    ["a\nb", 1000],
  ];
  expect(formatTerminalTable(rows)).toBe("Name  Count\na b    1000");
});

test("does not round a score to 0 or 1, or a nonzero difference to 0", () => {
  expect([formatMeanReward(0.999), formatMeanReward(1), formatMeanReward(0.001), formatMeanReward(0.5)]).toEqual([
    "0.9990",
    "1.00",
    "0.0010",
    "0.50",
  ]);
  expect([formatPercentagePoints(0.0002), formatPercentagePoints(-0.25), formatPercentagePoints(0)]).toEqual([
    "+0.02",
    "-25.0",
    "0.0",
  ]);
});
