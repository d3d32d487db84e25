import { readFileSync } from "node:fs";
import { Command } from "commander";
import { InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import {
  createCommanderOption,
  DEMO_FLAG,
  DRY_RUN_FLAG,
  FLAG_GROUPS,
  type FlagSpec,
  HOLDOUT_FLAG,
  parseNumberFlag,
} from "./flags.ts";

interface ActionSpec {
  groups?: readonly (keyof typeof FLAG_GROUPS)[];
  flags?: readonly FlagSpec[];
  requiredFlags?: readonly FlagSpec[];
  /** Imports the implementation lazily, so that `--help` starts fast. `flags` is a `CommandFlags`. */
  importCommandHandler(): Promise<(flags: never, ...args: string[]) => Promise<void> | void>;
}

interface CommandSpec extends ActionSpec {
  usage: string;
  help: string;
}

const EPISODE_GROUPS = ["Tasks", "Model", "Budget", "Limits", "Runner"] as const;
const CAMPAIGN_GROUPS = ["Tasks", "Model", "Search", "Proposer", "Budget", "Limits", "Runner"] as const;
const HARNESS_SYNTAX = "--harness <name-or-dir>";
const OUT_FLAG: FlagSpec = ["--out <dir>", "a new or empty directory"];
const NEW_FLAG: FlagSpec = ["--new", "start a new run instead of continuing"];

const importCampaignCommands = () => import("./commands/campaign.ts");
const importMeasureCommands = () => import("./commands/measure.ts");
const importResultCommands = () => import("./commands/results.ts");
const importTaskCommands = () => import("./commands/tasks.ts");

const DEFAULT_ACTION: ActionSpec = {
  groups: CAMPAIGN_GROUPS,
  flags: [DEMO_FLAG, DRY_RUN_FLAG, NEW_FLAG],
  importCommandHandler: async () => (await importCampaignCommands()).startCampaigns,
};

const COMMANDS: CommandSpec[] = [
  {
    usage: "resume <id-or-dir>",
    help: "continue a campaign, optionally with a larger budget",
    groups: CAMPAIGN_GROUPS,
    flags: [DEMO_FLAG, DRY_RUN_FLAG],
    importCommandHandler: async () => (await importCampaignCommands()).resumeStoredCampaign,
  },
  {
    usage: "status",
    help: "list the campaigns",
    importCommandHandler: async () => (await importResultCommands()).printCampaignStatusTable,
  },
  {
    usage: "report <id-or-dir...>",
    help: "report on campaigns, as Markdown, JSON or HTML",
    flags: [
      ["--html <file>", "write one self-contained page"],
      ["--publish [dir]", "write the table and the served harness (./results)"],
    ],
    importCommandHandler: async () => (await importResultCommands()).writeOrPrintCampaignReport,
  },
  {
    usage: "export <id-or-dir>",
    help: "write out the served harness",
    requiredFlags: [OUT_FLAG],
    importCommandHandler: async () => (await importResultCommands()).exportServedHarness,
  },
  {
    usage: "workspace <id-or-dir>",
    help: "write out the proposer's workspace",
    requiredFlags: [OUT_FLAG],
    importCommandHandler: async () => (await importCampaignCommands()).exportProposerWorkspace,
  },
  {
    usage: "submit <id-or-dir> <harness>",
    help: "submit your own harness as a candidate",
    groups: CAMPAIGN_GROUPS,
    flags: [
      DEMO_FLAG,
      ["--parent <id>", "the harness that it is based on (the served harness)"],
      ["--hypothesis <text>", "why it should be better"],
    ],
    importCommandHandler: async () => (await importCampaignCommands()).submitHarnessAsCandidate,
  },
  {
    usage: "eval",
    help: "score one harness",
    groups: EPISODE_GROUPS,
    flags: [DEMO_FLAG],
    requiredFlags: [[HARNESS_SYNTAX, "a directory, a seed, oracle or nop"]],
    importCommandHandler: async () => (await importMeasureCommands()).evaluateHarness,
  },
  {
    usage: "compare <a> <b>",
    help: "paired comparison of two harnesses, B minus A",
    groups: EPISODE_GROUPS,
    flags: [DEMO_FLAG],
    importCommandHandler: async () => (await importMeasureCommands()).compareHarnesses,
  },
  {
    usage: "bench",
    help: "compare arms under one fixed harness",
    groups: EPISODE_GROUPS,
    flags: [[HARNESS_SYNTAX, "a directory or a seed (vanilla)"], DEMO_FLAG, NEW_FLAG],
    importCommandHandler: async () => (await importMeasureCommands()).benchmarkArms,
  },
  {
    usage: "run <instruction>",
    help: "run a harness in your own directory, in place",
    groups: ["Model", "Limits"],
    flags: [
      ["--folder <dir>", "the only directory that it can read and write (the current one)"],
      ["--network", "let its commands use the network"],
      ...[...FLAG_GROUPS.Tasks, ...FLAG_GROUPS.Budget].filter(([syntax]) =>
        /^--(arm|sandbox|max-usd|max-tokens)\b/.test(syntax),
      ),
    ],
    requiredFlags: [[HARNESS_SYNTAX, "a directory or a seed"]],
    importCommandHandler: async () => (await import("./commands/run.ts")).runHarnessOnInstruction,
  },
  {
    usage: "init [dir]",
    help: "write an example task and harness",
    importCommandHandler: async () => (await import("./commands/init.ts")).initializeProject,
  },
  {
    usage: "replay <file>",
    help: "run a recorded score history through a selection rule",
    flags: [["--strategy <rule>", "reef, full or race (reef)"]],
    importCommandHandler: async () => (await import("./commands/replay.ts")).replayScoreHistory,
  },
  {
    usage: "doctor",
    help: "check this machine's sandboxes, arms and Harbor",
    groups: ["Model"],
    flags: [["--call", "make one model call too"]],
    importCommandHandler: async () => (await import("./commands/doctor.ts")).checkInstallation,
  },
];

const TASK_COMMANDS: CommandSpec[] = [
  {
    usage: "list",
    help: "list the selected tasks",
    groups: ["Tasks"],
    flags: [HOLDOUT_FLAG],
    importCommandHandler: async () => (await importTaskCommands()).printTaskList,
  },
  {
    usage: "check",
    help: "prove that the reference passes and doing nothing fails",
    groups: ["Tasks", "Runner"],
    flags: [["--draws <n>", "random seeds to try, from --random-seed up (1)", parseNumberFlag]],
    importCommandHandler: async () => (await importTaskCommands()).validateTasks,
  },
  {
    usage: "start <name>",
    help: "create a version-control task to solve manually",
    groups: ["Tasks"],
    flags: [["--solved", "apply the reference solution"]],
    requiredFlags: [OUT_FLAG],
    importCommandHandler: async () => (await importTaskCommands()).setUpManualTaskAndPrintPrompt,
  },
  {
    usage: "grade <name> <dir>",
    help: "grade a task created by `tasks start`",
    groups: ["Tasks"],
    importCommandHandler: async () => (await importTaskCommands()).gradeManualTaskAndPrintReward,
  },
  {
    usage: "export",
    help: "write the selected tasks as Harbor packages",
    groups: ["Tasks"],
    requiredFlags: [OUT_FLAG],
    importCommandHandler: async () => (await importTaskCommands()).exportTaskPackages,
  },
];

/** Every command receives `signal` with its flags. */
export function buildCliProgram(signal: AbortSignal): Command {
  const { version } = JSON.parse(readFileSync(resolvePackagePath("package.json"), "utf8"));
  const program = new Command("lorimer")
    .description("Evolves an agent's harness. With no command, runs or continues a campaign.")
    .version(version)
    .enablePositionalOptions()
    .exitOverride();
  const addSubcommands = (parent: Command, specs: CommandSpec[]) => {
    for (const spec of specs)
      registerCommandFlagsAndAction(parent.command(spec.usage).description(spec.help), spec, signal);
  };
  addSubcommands(program, COMMANDS);
  addSubcommands(program.command("tasks").description("list, check, start, grade or export tasks"), TASK_COMMANDS);
  registerCommandFlagsAndAction(program, DEFAULT_ACTION, signal);
  return program.helpCommand(true).allowExcessArguments();
}

function registerCommandFlagsAndAction(command: Command, spec: ActionSpec, signal: AbortSignal): void {
  const { requiredFlags = [], flags = [], groups = [], importCommandHandler } = spec;
  for (const flag of requiredFlags) command.addOption(createCommanderOption(flag).makeOptionMandatory());
  for (const flag of flags) command.addOption(createCommanderOption(flag));
  for (const group of [...groups, "General"] as const) {
    for (const flag of FLAG_GROUPS[group]) command.addOption(createCommanderOption(flag).helpGroup(`${group}:`));
  }
  command.action(async () => {
    assertValidCliUsage(command);
    const action = await importCommandHandler();
    const parsedFlags = { ...command.optsWithGlobals(), signal };
    await action(parsedFlags as never, ...command.args);
  });
}

/** Commander accepts any of the root's flags before a subcommand's name, and any argument as one of the root's. */
function assertValidCliUsage(command: Command): void {
  const root = command.parent?.parent ?? command.parent;
  if (!root) {
    if (command.args.length === 0) return;
    const names = command.commands.map((subcommand) => subcommand.name());
    throw new InputError(`unknown command "${command.args[0]}": choose from ${names.join(", ")}`);
  }
  for (const option of root.options.filter((option) => option.attributeName() in root.opts())) {
    if (!command.options.some(({ long }) => long === option.long)) {
      throw new InputError(`${command.name()} does not take ${option.long}`);
    }
    if (option.attributeName() in command.opts()) {
      throw new InputError(`${option.long} is passed both before and after ${command.name()}`);
    }
  }
}
