import type { ChatError, ExecResult, HarnessContext, Message } from "lorimer";
import system from "./system.md";

const COMMAND_SECONDS = 300;
const OUTPUT_CHARS = 10_000;
const REMINDERS = 3;
const REMINDER = "Give one ```bash block to run, or reply with DONE if the task is complete.";

/** Asks for a command, runs it and shows the output, until the model says that it is done. */
export default async function run(context: HarnessContext): Promise<void> {
  const briefing = [
    system.replace("{{workdir}}", () => context.workdir),
    context.arm?.policy,
    context.guide,
  ];
  const messages: Message[] = [
    { role: "system", content: briefing.filter(Boolean).join("\n\n") },
    { role: "user", content: context.instruction },
  ];
  for (let reminders = 0; reminders <= REMINDERS; ) {
    const reply = await ask(context, messages);
    messages.push(reply.message);
    const text = reply.text.replace(/^[\s\S]*<\/think>/, "");
    const command = commandIn(text);
    if (command) {
      reminders = 0;
      const result = await context.exec(command, { timeoutSec: COMMAND_SECONDS });
      messages.push({ role: "user", content: describe(result) });
    } else if (/\bDONE\b|^\W*done\b/.test(text) || /^\W*Done\b/m.test(text)) {
      return;
    } else {
      reminders += 1;
      messages.push({ role: "user", content: REMINDER });
    }
  }
}

/** When the context is full, forgets the older half of the turns and asks again. */
async function ask(context: HarnessContext, messages: Message[]) {
  for (;;) {
    try {
      return await context.chat({ messages });
    } catch (error) {
      const turns = (messages.length - 2) / 2;
      if ((error as ChatError).problem !== "context-overflow" || turns < 1) throw error;
      messages.splice(2, 2 * Math.ceil(turns / 2));
    }
  }
}

/** The shell blocks of a reply, joined; failing those, its first block with no language. */
function commandIn(text: string): string {
  const blocks = [
    ...text.matchAll(/^([ \t]*)(?:[^`\n]*?)(`{3,})(\w*)\s*?\n([\s\S]*?)\2\s*?$/gm),
  ].map(([, indent, , language = "", body = ""]) => ({
    language,
    body: body.replace(new RegExp(`^${indent}`, "gm"), "").trim(),
  }));
  const shell = blocks.filter(({ language }) => /^(bash|sh|shell|zsh|console)$/i.test(language));
  const chosen = shell.length > 0 ? shell : blocks.filter(({ language }) => !language).slice(0, 1);
  const inline = /```(?:bash |sh )?([^`\n]+)```/.exec(text)?.[1] ?? "";
  const command = chosen.map(({ body }) => body).join("\n") || inline.trim();
  if (command === "DONE") return "";
  // A transcript: only the lines after a prompt are commands.
  return command.startsWith("$ ") ? (command.match(/(?<=^\$ ).*/gm) ?? []).join("\n") : command;
}

function describe({ stdout, stderr, exitCode, timedOut }: ExecResult): string {
  const output = stdout + stderr;
  const half = OUTPUT_CHARS / 2;
  const shown =
    output.length > OUTPUT_CHARS
      ? `${output.slice(0, half)}\n[output shortened]\n${output.slice(-half)}`
      : output;
  const status = timedOut ? `Stopped after ${COMMAND_SECONDS} s.` : `Exit code ${exitCode}.`;
  return `${status}\n${shown}`.trim();
}
