import { expect, test } from "vitest";
import { parseRewardFiles } from "../../recipe/task-package/reward.ts";

test.each([
  [{ text: " 1\r\n" }, 1],
  [{ text: "\ufeff.5" }, 0.5],
  [{ text: "-2e1" }, -20],
  [{ text: "0", json: '{"reward": 0.25, "speed": 9}' }, 0.25],
  [{ json: '{"accuracy": true}' }, 1],
  ...["", " \n", "1 x", "1\n1", "nan", "inf", "1e999", "0x1", "0,5"].map((text) => [{ text }, null]),
  ...["", "1", "[1]", '{"reward": "1"}', '{"reward": NaN}', '{"reward": 1e999}', '{"a": 1, "b": 1}'].map((json) => [
    { text: "1", json },
    null,
  ]),
  [{ text: "1.7e308" }, null],
  [{ json: '{"reward": -1e31}' }, null],
  [{}, null],
])("the reward of %j is %s", (files, reward) => {
  expect(parseRewardFiles(files)).toEqual(reward === null ? { problem: expect.any(String) } : { reward });
});

test("rejects a reward file that may have been truncated", () => {
  expect(parseRewardFiles({ text: "1".padEnd(65_535) })).toEqual({ reward: 1 });
  expect(parseRewardFiles({ text: "1".padEnd(65_536) })).toEqual({ problem: "reward.txt must be under 64 KiB" });
});
