import { expect, test } from "vitest";
import { formatEvaluation } from "../../../recipe/report/terminal/evaluation.ts";
import { createEvaluation } from "../../support/report-fixtures.ts";

test("formatEvaluation lists each task, and excludes void episodes from the means", () => {
  const text = formatEvaluation(createEvaluation("git", { a: [1, 0, null], b: [null] }));
  expect(text).toMatch(/^a-1 +0\.50 +2 +100 +GRAPH_WRONG, void$/m);
  expect(text).toMatch(/^b-1 +- +0 /m);
  expect(text).toContain("2 void episodes");
  expect(text).toContain("price unknown");
});
