import type { HarnessContext, Message } from "lorimer";
import { parseAction } from "./action.ts";
import { askIfItFits, handOver } from "./handover.ts";
import confirm from "./prompts/confirm.md";
import system from "./prompts/system.md";
import { Terminal } from "./terminal.ts";

const LAST_RESORT_CHARS = 1_000;
const MAX_BAD_REPLIES = 10;

/** Types into a live terminal and reads its screen, until the model says twice that it is done. */
export default async function run(context: HarnessContext): Promise<void> {
  const terminal = await Terminal.open(context);
  let screen = await terminal.look();
  let messages = opening(context, screen);
  let confirming = false;
  for (let badReplies = 0; screen !== null && badReplies < MAX_BAD_REPLIES; ) {
    let reply = await askIfItFits(context, messages);
    if (!reply) {
      messages = opening(context, await handOver(context, messages, screen), screen);
      reply = await askIfItFits(context, messages);
    }
    if (!reply) {
      messages = opening(context, screen.slice(-LAST_RESORT_CHARS));
      reply = await context.chat({ messages });
    }
    messages.push(reply.message);

    const action = parseAction(reply.text);
    if (typeof action === "string") {
      const why = reply.finishReason === "length" ? "it was cut off, so keep it shorter" : action;
      messages.push({ role: "user", content: `Nothing was typed. Fix your reply: ${why}.` });
      badReplies += 1;
      confirming = false;
      continue;
    }
    badReplies = 0;
    for (const { keystrokes, seconds } of action.commands) {
      await terminal.type(keystrokes);
      await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    }
    if (action.complete && confirming) return;
    confirming = action.complete;
    screen = await terminal.look();
    messages.push({ role: "user", content: paragraphs(screen, confirming ? confirm : null) });
  }
}

function opening(context: HarnessContext, ...state: (string | null)[]): Message[] {
  return [
    { role: "system", content: paragraphs(system, context.arm?.policy, context.guide) },
    { role: "user", content: paragraphs(context.instruction, ...state) },
  ];
}

function paragraphs(...parts: (string | null | undefined)[]): string {
  return parts.filter(Boolean).join("\n\n");
}
