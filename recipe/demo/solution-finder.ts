import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Arm } from "../arm/arm.ts";
import { decodeUtf8Text } from "../harness/harness.ts";
import type { Suite, Task } from "../task/task.ts";
import type { VcTask } from "../vc/environment.ts";

export interface DemoSolution {
  instruction: string;
  script: string;
}

export type SolutionFinder = (prompt: string) => DemoSolution | null;

/** How many verdict rounds of a generated suite are searched for an instruction. */
const MAX_VERDICT_ROUNDS = 50;
/** All generated instructions share a prefix of this length, so a prompt without it contains none of them. */
const COMMON_PREFIX_LENGTH = 30;

/** Returns a function that finds the task whose instruction a prompt contains, and its reference solution. */
export function createSolutionFinder(suite: Suite, arm: Arm | null): SolutionFinder {
  const tasks = [...suite.all];
  const commonPrefix = tasks[0]?.instruction.slice(0, COMMON_PREFIX_LENGTH) ?? "";
  let round = 0;
  return (prompt) => {
    // One instruction may be a substring of another, so the longest match wins.
    const findTaskMatchingPrompt = () =>
      tasks
        .filter((task) => prompt.includes(task.instruction.trim()))
        .sort((a, b) => b.instruction.length - a.instruction.length)[0];
    let task = findTaskMatchingPrompt();
    for (; !task && suite.generated && prompt.includes(commonPrefix) && round < MAX_VERDICT_ROUNDS; round++) {
      tasks.push(...suite.getHeldOutTasks(round), ...suite.getFamiliarTasks(round));
      task = findTaskMatchingPrompt();
    }
    const script = task && getReferenceSolutionScript(task, prompt, arm);
    return task && script ? { instruction: task.instruction.trim(), script } : null;
  };
}

function getReferenceSolutionScript(task: Task | VcTask, prompt: string, arm: Arm | null): string | null {
  if ("instance" in task) {
    // The agent uses git unless `prompt` contains the arm's policy.
    const tool = arm && prompt.includes(arm.policy.trim()) ? arm.writers[0] : "git";
    return task.instance.buildReferenceScript(tool);
  }
  const path = task.dir && join(task.dir, "solution", "solve.sh");
  return path && existsSync(path) ? decodeUtf8Text(readFileSync(path)).replaceAll("\r\n", "\n") : null;
}
