import { styleText } from "node:util";
import { createLogUpdate } from "log-update";
import type { CampaignEventListener, Event } from "../../campaign/events.ts";
import { SCRIPTED_NOTE } from "../../store/summary.ts";
import { formatCountWithNoun, formatTruncatedNameList } from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import { formatShellPath } from "../../util/shell.ts";
import { ProgressState } from "./progress-state.ts";

/** Disposal erases the live lines, and must precede any other output. */
export interface ProgressDisplay extends Disposable {
  onEvent: CampaignEventListener;
}

type StyledLine = [text: string, style?: "green" | "yellow" | "dim" | "bold"];

const TERMINAL_REDRAW_INTERVAL_MS = 500;
const PIPE_STATUS_INTERVAL_MS = 30_000;
const DECISION_PHRASES = {
  promote: "is now served",
  keep: "is not served",
  drop: "is dropped",
  promising: "is promising",
};

/** Redraws progress in place if `stream` is a terminal, and appends plain lines otherwise. */
export function createProgressDisplay(
  stream: NodeJS.WritableStream & { isTTY?: boolean },
  env: NodeJS.ProcessEnv,
): ProgressDisplay {
  const liveArea = stream.isTTY && env.TERM !== "dumb" ? createLogUpdate(stream, { showCursor: true }) : null;
  const applyTerminalTextStyle = ([text, style]: StyledLine) =>
    style && !env.NO_COLOR ? styleText(style, text, { validateStream: false }) : text;
  const printPersistentProgressLine = (line: StyledLine) =>
    liveArea ? liveArea.persist(applyTerminalTextStyle(line)) : stream.write(`${line[0]}\n`);
  let state: ProgressState | null = null;

  const renderProgressState = () => {
    if (!state) return;
    if (!liveArea)
      return void printPersistentProgressLine([
        `${state.formatCurrentCampaignActivity()}; ${state.formatBudgetUsageAndTimeLeft(Date.now())}`,
      ]);
    // log-update's incremental redraw corrupts a frame that has gained lines in the middle, so redraw all of it.
    liveArea.clear();
    liveArea(
      [
        applyTerminalTextStyle([state.formatCurrentCampaignActivity(), "bold"]),
        ...state.formatHarnessScores(),
        applyTerminalTextStyle([state.formatBudgetUsageAndTimeLeft(Date.now()), "dim"]),
      ].join("\n  "),
    );
  };
  const clearProgressState = () => {
    state = null;
    liveArea?.clear();
  };
  const timer = setInterval(
    renderProgressState,
    liveArea ? TERMINAL_REDRAW_INTERVAL_MS : PIPE_STATUS_INTERVAL_MS,
  ).unref();

  return {
    onEvent(event) {
      if (event.type === "started") state = new ProgressState(event, Date.now());
      else state?.updateProgressFromEvent(event);
      const lines = formatCampaignEventLines(event);
      lines.forEach(printPersistentProgressLine);
      if (event.type === "stopped") clearProgressState();
      else if (liveArea && lines.length > 0) renderProgressState();
    },
    [Symbol.dispose]() {
      clearInterval(timer);
      clearProgressState();
    },
  };
}

/** Returns the permanent lines for `event`, which are printed above the live area. */
function formatCampaignEventLines(event: Event): StyledLine[] {
  switch (event.type) {
    case "started": {
      const arm = event.arm ? `, arm ${sanitizeToSingleLine(event.arm)},` : "";
      const text = `${event.resumed ? "Resuming" : "Starting"} ${event.id}${arm} in ${formatShellPath(event.dir)}`;
      return event.scripted ? [[text], [SCRIPTED_NOTE, "yellow"]] : [[text]];
    }
    case "void": {
      const { task } = event.key;
      const reason = event.reason.replace(`${task}: `, "");
      return [[`Void, not scored: ${sanitizeToSingleLine(task, 80)}: ${sanitizeToSingleLine(reason, 200)}`, "yellow"]];
    }
    case "step": {
      const [text, style] = formatSearchStepOutcome(event);
      const exclusions = event.setAside.length > 0 ? ` Set aside: ${formatTruncatedNameList(event.setAside)}.` : "";
      return [[`Step ${event.index + 1}: ${text}${exclusions}`, style]];
    }
    case "judging":
      return [[`Verdict: ${formatCountWithNoun(event.episodes, "fresh episode")}, served against seed.`]];
    default:
      return [];
  }
}

function formatSearchStepOutcome({ proposal, decision }: Extract<Event, { type: "step" }>): StyledLine {
  if (proposal?.kind === "rejected") {
    return [`proposal rejected as ${proposal.problem}. ${sanitizeToSingleLine(proposal.reason, 200)}`, "yellow"];
  }
  if (!decision) return ["measured the incumbent.", "dim"];
  const { candidateId, kind, reason } = decision;
  return [
    `${candidateId} ${DECISION_PHRASES[kind]}. ${sanitizeToSingleLine(reason, 200)}`,
    kind === "promote" ? "green" : undefined,
  ];
}
