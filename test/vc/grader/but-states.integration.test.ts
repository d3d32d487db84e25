import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { BUT_STATES } from "../../support/but-states.ts";
import { createTempDirectory } from "../../support/cli.ts";

test.for(BUT_STATES)("grades the recorded GitButler state $name as $failureClass", async (state) => {
  const root = createTempDirectory();
  execFileSync("tar", ["-C", root, "-xzf", state.archive]);
  const { failureClass, report } = await state.instance.grade(root, ["but"]);
  expect(failureClass, report).toBe(state.failureClass);
  // GitButler's metadata is ignored only if the arm allows `but`.
  expect((await state.instance.grade(root, ["git"])).reward).toBe(0);
});
