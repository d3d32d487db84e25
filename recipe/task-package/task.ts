import { findSandboxProblems } from "../sandbox/preflight.ts";
import type { Task } from "../task/task.ts";
import { findTaskScriptFormatProblems, readTaskPackage } from "./package.ts";
import { findTaskSandboxSupportProblems, selectSandboxKind } from "./requirements.ts";

/** Loads the task package in `dir`. Throws InputError if it is invalid. */
export function loadTaskFromPackage(dir: string): Task {
  const taskPackage = readTaskPackage(dir);
  return {
    name: taskPackage.name,
    family: taskPackage.name,
    hash: taskPackage.hash,
    instruction: taskPackage.instruction,
    literals: [],
    findTaskFormatProblems: () => findTaskScriptFormatProblems(taskPackage),
    agentTimeoutSec: taskPackage.config.agent.timeout_sec ?? null,
    dir: taskPackage.dir,
    async findProblems({ arm, sandbox }) {
      const kind = selectSandboxKind(taskPackage, sandbox);
      const armProblems = arm?.brokeredTool
        ? [`the ${arm.name} arm works only on the vc suites: remove --arm for task packages`]
        : [];
      return [
        ...armProblems,
        ...findTaskSandboxSupportProblems(taskPackage, kind),
        ...(await findSandboxProblems(kind)),
      ];
    },
    openEnvironment: async (options) =>
      (await import("./gradable-environment.ts")).openTaskPackageEnvironment(taskPackage, options),
  };
}
