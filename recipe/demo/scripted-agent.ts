import { z } from "zod";
import type { ScriptedReply, ScriptedRequest } from "../model/scripted.ts";
import { computeHash } from "../util/hash.ts";
import { quoteShellArgument } from "../util/shell.ts";
import type { DemoSolution, SolutionFinder } from "./solution-finder.ts";

type Messages = ScriptedRequest["messages"];

/** One turn of the agent. An action without a `command` claims that the task is done. */
interface AgentAction {
  thought: string;
  command?: string;
}

const LIST_FILES_ACTION = { thought: "I will look around first.", command: "ls" };
const FINISH_EARLY_ACTION = { thought: "This looks as if it has been done already." };
const WAIT_ACTION = { thought: "The script is still running.", command: "" };
const FINISH_ACTION = { thought: "That is all of it." };
const UNKNOWN_TASK_ACTION = { thought: "I am a scripted model, and know only the reference solutions." };
const SOLVE_THOUGHT = "I will make the change now.";
const STRAY_FILE_COMMAND = "echo 'made the change' >scratch-notes.txt";

/** Each instruction hashes to a bucket. A fault occurs in its `buckets`, unless the prompt matches `advicePattern`. */
const BUCKET_COUNT = 5;
const FAULTS = {
  finishesEarly: { buckets: [0, 1], advicePattern: /\b(never|not|n't) assume/i },
  leavesStrayFile: { buckets: [2], advicePattern: /\b(scratch|temporary) files/i },
};

/**
 * Replies as a stateless agent with the faults in `FAULTS`, in the format that the prompt asks for. An agent that
 * finishes early solves the task if it is asked again.
 */
export function createScriptedAgentReply(request: ScriptedRequest, findSolution: SolutionFinder): ScriptedReply {
  const { messages } = request;
  const firstReplyIndex = messages.findIndex(({ role }) => role === "assistant");
  const prompt = joinMessageContents(firstReplyIndex < 0 ? messages : messages.slice(0, firstReplyIndex));
  const solution = findSolution(prompt);
  const action = solution ? selectScriptedAgentAction(messages, prompt, solution) : UNKNOWN_TASK_ACTION;
  if (request.tools.length > 0) return toToolCallReply(action, request);
  if (prompt.includes('"keystrokes"'))
    return toKeystrokesReply(isSolutionScriptRunning(messages) ? WAIT_ACTION : action);
  if (prompt.includes("```") || prompt.includes("code block")) return toCodeBlockReply(action);
  // The prompt specifies no format, so the reply is only the script.
  return { text: solution && firstReplyIndex < 0 ? buildSolutionShellCommand(solution, prompt) : "DONE" };
}

function selectScriptedAgentAction(messages: Messages, prompt: string, solution: DemoSolution): AgentAction {
  const replies = joinMessageContents(messages.filter(({ role }) => role === "assistant"));
  if (replies.includes(SOLVE_THOUGHT)) return FINISH_ACTION;
  if (!replies.includes(LIST_FILES_ACTION.thought)) return LIST_FILES_ACTION;
  if (shouldSimulateFault("finishesEarly", solution, prompt) && !replies.includes(FINISH_EARLY_ACTION.thought)) {
    return FINISH_EARLY_ACTION;
  }
  return { thought: SOLVE_THOUGHT, command: buildSolutionShellCommand(solution, prompt) };
}

function buildSolutionShellCommand(solution: DemoSolution, prompt: string): string {
  return (
    solution.script.trim() + (shouldSimulateFault("leavesStrayFile", solution, prompt) ? `\n${STRAY_FILE_COMMAND}` : "")
  );
}

function shouldSimulateFault(fault: keyof typeof FAULTS, { instruction }: DemoSolution, prompt: string): boolean {
  const { buckets, advicePattern } = FAULTS[fault];
  const bucket = Number.parseInt(computeHash([instruction]).slice(0, 8), 16) % BUCKET_COUNT;
  return buckets.includes(bucket) && !advicePattern.test(prompt.replace(instruction, ""));
}

/** Whether the solution was typed into the terminal, and its exit status has not appeared yet. */
function isSolutionScriptRunning(messages: Messages): boolean {
  const solveIndex = messages.findIndex(({ content }) => content.includes(SOLVE_THOUGHT));
  return solveIndex >= 0 && !/exit status \d/.test(joinMessageContents(messages.slice(solveIndex)));
}

function toCodeBlockReply({ thought, command }: AgentAction): ScriptedReply {
  return { text: `${thought}\n\n${command ? `\`\`\`bash\n${command}\n\`\`\`` : "DONE"}` };
}

function toKeystrokesReply({ thought, command }: AgentAction): ScriptedReply {
  const keystrokes = command && `bash -c ${quoteShellArgument(command)}; echo "exit status $?"\n`;
  const commands = command === undefined ? [] : [{ keystrokes, duration: 0.2 }];
  return { text: JSON.stringify({ analysis: thought, commands, task_complete: command === undefined }) };
}

const functionSchema = z.object({ parameters: z.object({ properties: z.record(z.string(), z.unknown()) }) });
/** A tool definition of the Chat Completions API or of the Responses API. */
const toolSchema = z
  .object({ function: functionSchema })
  .transform((tool) => tool.function)
  .or(functionSchema);

/** Passes `command` to the request's first tool, as its first parameter. */
function toToolCallReply({ thought, command }: AgentAction, { tools, body }: ScriptedRequest): ScriptedReply {
  if (!command) return { text: `${thought}\n\nDONE` };
  const tool = toolSchema.safeParse([body.tools].flat()[0]).data;
  const [parameter = "command"] = Object.keys(tool?.parameters.properties ?? {});
  return { text: thought, toolCalls: [{ name: tools[0] ?? "", arguments: { [parameter]: command } }] };
}

function joinMessageContents(messages: Messages): string {
  return messages.map(({ content }) => content).join("\n");
}
