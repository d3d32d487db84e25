import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createVcSuite } from "../../recipe/vc/suite.ts";

test("a suite's privateDirs exist, and include the scenarios, the grader and the arms", () => {
  const { privateDirs } = createVcSuite("vc", 0);
  expect(privateDirs.filter((dir) => !existsSync(dir))).toEqual([]);
  for (const dir of ["tasks", "recipe/vc", "recipe/arm"]) expect(privateDirs).toContain(resolvePackagePath(dir));
});
