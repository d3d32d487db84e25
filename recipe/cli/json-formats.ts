// The released `--json` formats. Users' programs read these keys: add keys, but never rename or remove one.
import type { TaskCheck } from "../campaign/commands/check-tasks.ts";
import type { DoctorCheck } from "../campaign/commands/doctor.ts";
import type { DryRun } from "../campaign/commands/dry-run.ts";
import type { Comparison } from "../campaign/commands/evaluate.ts";
import type { Evaluation } from "../campaign/commands/evaluation.ts";
import type { Replay } from "../campaign/commands/replay.ts";
import type { Outcome } from "../episode/episode.ts";
import type { Trajectory } from "../episode/trajectory.ts";
import type { Usage } from "../model/usage.ts";
import type { BenchResult, CampaignStatusRow, HarnessExportResult, ReportData } from "../report/json-formats.ts";
import type { Summary } from "../store/summary.ts";

/** The result type of each command. A campaign, a dry run and `eval` print an array of theirs for several arms. */
interface CommandResults {
  campaign: Summary;
  dryRun: DryRun;
  status: CampaignStatusRow[];
  report: ReportData;
  export: HarnessExportResult;
  workspace: { out: string };
  eval: Evaluation;
  compare: Comparison;
  bench: BenchResult;
  run: RunResult;
  init: { dir: string; files: string[] };
  replay: Replay[];
  doctor: DoctorCheck[];
  tasksList: { name: string; family: string; split: string }[];
  tasksCheck: TaskCheckRow[];
  tasksStart: { name: string; out: string };
  tasksGrade: TaskGradeResult;
  /** The directories of the packages. */
  tasksExport: string[];
}

/** `T` if it is exactly a command's result type. A type with other keys, even optional ones, becomes `never`. */
export type ReleasedJson<T, Declared = CommandResults[keyof CommandResults]> = Declared extends T
  ? keyof T extends keyof Declared
    ? T & Declared
    : never
  : never;

export interface RunResult {
  /** The model's last message. */
  answer: string;
  outcome: Outcome;
  error: string | null;
  usage: Usage;
  seconds: number;
  commands: number;
  /** In Harbor's ATIF format. */
  trajectory: Trajectory | null;
}

export interface TaskCheckRow extends TaskCheck {
  /** Absent without `--arm`. */
  arm?: string;
  randomSeed: number;
}

export interface TaskGradeResult {
  reward: number;
  failureClass: string | null;
  report: string;
  violation: boolean;
  /** Absent for a pass. */
  graphs?: { expected: string; actual: string };
}
