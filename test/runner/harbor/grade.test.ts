import { expect, test } from "vitest";
import { readTrialVerifierResult } from "../../../recipe/runner/harbor/grade.ts";
import { readTaskPackage } from "../../../recipe/task-package/package.ts";
import { createTempDirectory } from "../../support/cli.ts";

test("where only the final step counts, stopping before it scores 0", () => {
  const taskPackage = readTaskPackage(
    createTempDirectory({ "task.toml": "", "instruction.md": "Go.", "tests/test.sh": "" }),
  );
  const dir = createTempDirectory({ "steps/a/verifier/reward.txt": "0.5" });
  const steps = [{ step_name: "a", verifier_result: { rewards: { reward: 0.5 } } }];
  const readVerification = (stepCount: number) =>
    readTrialVerifierResult(taskPackage, { trial: {}, steps, stepCount, finalOnly: true, dir });
  expect([readVerification(1), readVerification(2)]).toMatchObject([{ reward: 0.5 }, { reward: 0 }]);
});

test.each([0, 16_384, 20_000, 32_768, 40_000])("a log of %i bytes keeps at most 16 KiB at each end", (size) => {
  const taskPackage = readTaskPackage(
    createTempDirectory({ "task.toml": "", "instruction.md": "Go.", "tests/test.sh": "" }),
  );
  const log = "0123456789".repeat(4000).slice(0, size);
  const dir = createTempDirectory({ "verifier/test-stdout.txt": log });
  const { output } = readTrialVerifierResult(taskPackage, {
    trial: {},
    steps: [],
    stepCount: 0,
    finalOnly: false,
    dir,
  });
  const truncated = `${log.slice(0, 16_384)}\n[... ${size - 32_768} bytes omitted ...]\n${log.slice(-16_384)}`;
  expect(output).toBe(size > 32_768 ? truncated : log);
});
