import type { Episode } from "../episode/episode.ts";
import { listStepToolOutputs, type TrajectoryStep } from "../episode/trajectory.ts";
import { sumInputAndOutputTokens } from "../model/usage.ts";
import type { EpisodeSpec } from "../search/step.ts";
import { formatCodeFence, joinParagraphs } from "../util/markdown.ts";
import { truncateMiddle, truncateToSingleLine } from "../util/truncate.ts";

const MAX_MESSAGE_LENGTH = 20_000;
/** A shorter text is cheaper to repeat than to refer to. */
const MIN_REPEAT_LENGTH = 80;

/** Renders the reward, the outcome and the verifier's report. */
export function renderEpisodeOutcome(spec: EpisodeSpec, episode: Episode): string {
  const { usage, graphs } = episode;
  return joinParagraphs(
    `# ${spec.task}, run by ${spec.harnessId}`,
    `Reward ${episode.reward}. Outcome: ${episode.outcome}.` +
      (episode.failureClass ? ` Failure class: ${episode.failureClass}.` : "") +
      ` ${usage.calls} model calls, ${episode.commands} commands, ${sumInputAndOutputTokens(usage)} tokens.`,
    episode.error && `## Error\n\n${formatTruncatedCodeBlock(episode.error)}`,
    episode.report.trim() && `## Verifier report\n\n${formatTruncatedCodeBlock(episode.report)}`,
    graphs &&
      `Expected history:\n${formatTruncatedCodeBlock(graphs.expected)}\n\nFound:\n${formatTruncatedCodeBlock(graphs.actual)}`,
  );
}

/** Renders every message and command, and the harness's log. */
export function renderTranscript({ trajectory }: Episode): string {
  const log = trajectory?.extra?.log;
  return joinParagraphs(
    "## Transcript",
    trajectory ? renderTrajectorySteps(trajectory.steps) : "None was recorded.",
    typeof log === "string" && `## The harness's log\n\n${formatTruncatedCodeBlock(log)}`,
  );
}

/** Truncates each message to `maxLength`. A command or output that an adjacent message repeats is shown once. */
export function renderTrajectorySteps(steps: readonly TrajectoryStep[], maxLength = MAX_MESSAGE_LENGTH): string {
  return joinParagraphs(
    ...steps.map((step, index) => {
      const replaceDuplicateWithStepRef = (text: string) => {
        const duplicate =
          isCommandStep(step) && findMessageContaining(text.trim(), [steps[index + 1], steps[index - 1]]);
        return duplicate ? `(as in step ${duplicate.step_id})` : text;
      };
      const calls = (step.tool_calls ?? []).map((call) => {
        const lines = listToolArguments(call).map(([name, value]) => `${name}: ${replaceDuplicateWithStepRef(value)}`);
        return `Call ${call.function_name}:\n${formatTruncatedCodeBlock(lines.join("\n"), maxLength)}`;
      });
      return joinParagraphs(
        renderTrajectoryStepHeading(step),
        step.reasoning_content && `Reasoning:\n${formatTruncatedCodeBlock(step.reasoning_content, maxLength)}`,
        step.message && formatTruncatedCodeBlock(step.message, maxLength),
        ...calls,
        ...listStepToolOutputs(step).map(
          (text) => text && `Result:\n${formatTruncatedCodeBlock(replaceDuplicateWithStepRef(text), maxLength)}`,
        ),
      );
    }),
  );
}

function listToolArguments(call: { arguments: Record<string, unknown> }): [string, string][] {
  return Object.entries(call.arguments).map(([name, value]) => [
    name,
    typeof value === "string" ? value : JSON.stringify(value),
  ]);
}

/** Distinguishes a command that the harness ran from a message to or from the model. */
function isCommandStep(step: TrajectoryStep): boolean {
  return step.llm_call_count === 0 && step.message === "" && step.extra?.exit_code !== undefined;
}

/** Returns the one of `steps` that is a message to or from the model and contains `text`. */
function findMessageContaining(text: string, steps: (TrajectoryStep | undefined)[]) {
  if (text.length < MIN_REPEAT_LENGTH) return undefined;
  return steps.find((step) => {
    if (!step || isCommandStep(step)) return false;
    const values = (step.tool_calls ?? []).flatMap(listToolArguments).map(([, value]) => value);
    return [step.message, ...values, ...listStepToolOutputs(step)].some((content) => content.includes(text));
  });
}

function renderTrajectoryStepHeading(step: TrajectoryStep): string {
  const { metrics, extra = {} } = step;
  const notes = [
    metrics && `${metrics.prompt_tokens ?? 0} tokens in, ${metrics.completion_tokens ?? 0} out`,
    isCommandStep(step) && `exit code ${extra.exit_code}`,
    extra.timed_out === true && "timed out",
    extra.finish_reason === "length" && "cut off",
    typeof extra.error === "string" && truncateToSingleLine(extra.error, 300),
  ].filter(Boolean);
  const title = `### ${step.step_id}. ${isCommandStep(step) ? "command" : step.source}`;
  return notes.length > 0 ? `${title} (${notes.join("; ")})` : title;
}

function formatTruncatedCodeBlock(text: string, maxLength = MAX_MESSAGE_LENGTH): string {
  return formatCodeFence(truncateMiddle(text, maxLength));
}
