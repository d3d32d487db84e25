import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { decodeUtf8Text } from "../harness/harness.ts";
import { InputError } from "../util/errors.ts";

const FILE_NAME = ".lorimer-task.json";

/** The settings of `tasks start`. Other settings would generate a different task with the same name. */
const taskStartSettingsSchema = z.object({
  name: z.string(),
  suite: z.string().optional(),
  arm: z.string(),
  randomSeed: z.int(),
});
type TaskStartSettings = z.infer<typeof taskStartSettingsSchema>;

export function writeTaskStartSettings(directory: string, content: TaskStartSettings): void {
  writeFileSync(join(directory, FILE_NAME), `${JSON.stringify(content)}\n`);
}

/** `directory` is the `--out` of `tasks start`, or the repository inside it. */
export function readTaskStartSettings(directory: string): TaskStartSettings | undefined {
  const path = [join(directory, FILE_NAME), join(directory, "..", FILE_NAME)].find(existsSync);
  try {
    return path ? taskStartSettingsSchema.parse(JSON.parse(decodeUtf8Text(readFileSync(path)))) : undefined;
  } catch {
    throw new InputError(`${path} is not in the format that \`tasks start\` writes; restore or delete it`);
  }
}
