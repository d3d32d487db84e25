import { listArmNames } from "../../arm/arm.ts";
import { loadConfiguredArm, loadConfiguredSuite } from "../../campaign/run-config.ts";
import { parseSettings, type Settings } from "../../campaign/settings.ts";
import { joinLines } from "../../report/terminal/lines.ts";
import type { Grade } from "../../task/task.ts";
import { InputError } from "../../util/errors.ts";
import { formatTerminalTable } from "../../util/format.ts";
import { formatShellPath } from "../../util/shell.ts";
import { type CommandFlags, getSingleArmFlagValue, listDistinctArmFlagValues } from "../command-flags.ts";
import type { TaskCheckRow, TaskGradeResult } from "../json-formats.ts";
import { COMMAND_NAME, printResultAsJsonOrText, printToStderr } from "../output.ts";
import { readTaskStartSettings, writeTaskStartSettings } from "../task-start-settings.ts";

export async function printTaskList(flags: CommandFlags): Promise<void> {
  const settings = parseFlagSettings(flags);
  // The list does not depend on the arm, so load it only to report an unknown name.
  if (settings.arm && !listArmNames().includes(settings.arm)) await loadConfiguredArm(settings.arm, settings);
  const { all, search } = await loadConfiguredSuite(settings);
  const searchTaskNames = new Set(search.map(({ name }) => name));
  const rows = all.map(({ name, family }) => ({
    name,
    family,
    split: searchTaskNames.has(name) ? "search" : "held-out",
  }));
  printResultAsJsonOrText(flags.json, rows, () =>
    formatTerminalTable([["Task", "Split"], ...rows.map(({ name, split }) => [name, split])]),
  );
}

export async function validateTasks({
  arm: arms,
  json,
  draws = 1,
  ...options
}: CommandFlags<{ draws?: number }>): Promise<void> {
  if (!Number.isInteger(draws) || draws < 1) {
    throw new InputError(`--draws must be a whole number of 1 or more, got "${draws}"`);
  }
  const { checkTaskValidity } = await import("../../campaign/commands/check-tasks.ts");
  const firstSeed = parseSettings({ randomSeed: options.randomSeed }).randomSeed;
  const rows: TaskCheckRow[] = [];
  for (const arm of listDistinctArmFlagValues(arms)) {
    for (let randomSeed = firstSeed; randomSeed < firstSeed + draws; randomSeed++) {
      for (const check of await checkTaskValidity({ ...options, arm, randomSeed }))
        rows.push({ ...check, arm, randomSeed });
    }
  }
  const failed = rows.filter(({ ok }) => !ok);
  printResultAsJsonOrText(json, rows, () =>
    joinLines(
      ...failed.map(
        ({ name, arm, randomSeed, problem }) =>
          `${name} (${arm ? `arm ${arm}, ` : ""}random seed ${randomSeed}): ${problem}`,
      ),
      `${rows.length - failed.length} of ${rows.length} tasks are sound: the reference passes and doing nothing fails.`,
    ),
  );
  if (failed.length > 0) process.exitCode = 1;
}

export async function setUpManualTaskAndPrintPrompt(
  { out, solved, ...flags }: CommandFlags<{ out: string; solved?: boolean }>,
  name: string,
): Promise<void> {
  const { startManualTask } = await import("../../vc/manual-task.ts");
  const { task, arm, settings } = await loadManualTask(flags, name);
  await startManualTask({ task, arm, out, solved });
  writeTaskStartSettings(out, {
    name: task.name,
    suite: settings.suite,
    arm: arm.name,
    randomSeed: settings.randomSeed,
  });
  const nextCommand = `${COMMAND_NAME} tasks grade ${task.name} ${formatShellPath(out)}`;
  printResultAsJsonOrText(
    flags.json,
    { name: task.name, out },
    () => `${task.instruction.trim()}\n\nWork in ${out}/repo, then: ${nextCommand}`,
  );
}

/** The settings that `tasks start` recorded in `directory` are the defaults for `flags`. */
export async function gradeManualTaskAndPrintReward(
  flags: CommandFlags,
  name: string,
  directory: string,
): Promise<void> {
  const { gradeManualTask } = await import("../../vc/manual-task.ts");
  const recorded = readTaskStartSettings(directory);
  const defaults = recorded && { suite: recorded.suite, arm: [recorded.arm], randomSeed: recorded.randomSeed };
  const { task, arm, settings } = await loadManualTask({ ...defaults, ...flags }, name);
  if (
    recorded &&
    (recorded.name !== task.name || recorded.arm !== arm.name || recorded.randomSeed !== settings.randomSeed)
  ) {
    printToStderr(
      `${directory} was created for ${recorded.name}, --arm ${recorded.arm} --random-seed ${recorded.randomSeed}.`,
    );
  }
  printResultAsJsonOrText(
    flags.json,
    serializeGrade(await gradeManualTask({ task, arm, dir: directory })),
    ({ reward, failureClass, report }) =>
      `Reward ${reward}${failureClass ? ` (${failureClass})` : ""}\n${report}`.trim(),
  );
}

export async function exportTaskPackages({ out, ...flags }: CommandFlags<{ out: string }>): Promise<void> {
  const { exportSuiteAsHarborPackages } = await import("../../runner/harbor/export.ts");
  const settings = parseFlagSettings(flags);
  const suite = await loadConfiguredSuite(settings);
  const arm = await loadConfiguredArm(settings.arm ?? suite.defaultArm ?? undefined, settings);
  const directories = await exportSuiteAsHarborPackages({ suite, arm, out });
  printResultAsJsonOrText(flags.json, directories, () => `Wrote ${directories.length} Harbor task packages to ${out}`);
}

/** If `name` is a scenario, loads its first instance. */
async function loadManualTask(flags: CommandFlags, name: string) {
  const settings = { ...parseFlagSettings(flags), task: [name] };
  const { all, defaultArm } = await loadConfiguredSuite(settings);
  const [task] = all;
  const arm = await loadConfiguredArm(settings.arm ?? defaultArm ?? undefined, settings, { isManual: true });
  if (!task || !arm) throw new InputError(`${name} is not a version-control task, so it cannot be done manually`);
  return { task, arm, settings };
}

function serializeGrade({ reward, failureClass, report, violation, graphs }: Grade): TaskGradeResult {
  return { reward, failureClass, report, violation, graphs };
}

function parseFlagSettings({ arm, json, signal, ...options }: CommandFlags): Settings {
  return parseSettings({ ...options, arm: getSingleArmFlagValue(arm) });
}
