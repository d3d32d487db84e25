import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeDirectoryFiles } from "../recipe/harness/directory.ts";
import { type ScriptedEndpoint, startScriptedModelServer } from "../recipe/model/scripted.ts";

const TASK_FILES = {
  "task.toml": "[agent]\ntimeout_sec = 300\n",
  "instruction.md": "Write 1 to a file named done.\n",
  "environment/done": "0\n",
  "solution/solve.sh": "#!/bin/bash\necho 1 >done\n",
  "tests/test.sh": "#!/bin/bash\ncp done /logs/verifier/reward.txt\n",
};

/** Writes `count` task packages that one command solves. */
export function writeTrivialTasks(directory: string, count: number): void {
  const files = new Map(Object.entries(TASK_FILES).map(([path, text]) => [path, Buffer.from(text)]));
  for (let task = 0; task < count; task++) writeDirectoryFiles(join(directory, `task-${task}`), files);
}

/** Serves a model that solves those tasks under the vanilla seed. Every turn except the last requests a command. */
export function startTrivialModel({ turns = 2, replyDelayMs = 0 } = {}): Promise<ScriptedEndpoint> {
  return startScriptedModelServer(async ({ messages }) => {
    if (messages.length === 1) return "OK";
    if (replyDelayMs > 0) await sleep(replyDelayMs);
    return messages.length / 2 < turns ? "```bash\necho 1 >done\n```" : "DONE";
  });
}
