import { readFileSync, statSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { z } from "zod";
import { decodeUtf8Text } from "../../harness/harness.ts";
import { MAX_REWARD } from "../../task-package/reward.ts";
import { getErrorMessage, InputError } from "../../util/errors.ts";

const numberSchema = z
  .string()
  .regex(/^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i, "must be a number such as 1 or 0.5")
  .transform(Number)
  .refine((score) => Math.abs(score) <= MAX_REWARD, `must be within ±${MAX_REWARD}`);
const countSchema = z
  .string()
  .regex(/^\d{1,9}(\.0+)?$/, "must be a whole number")
  .transform(Number);

const rowSchema = z.object({
  history: z.string().min(1, "must not be empty").default(""),
  iteration: countSchema,
  task: z.string().min(1, "must not be empty"),
  repeat: countSchema,
  score: numberSchema,
});
export type ScoreRow = z.infer<typeof rowSchema>;

const MAX_BYTES = 16 * 2 ** 20;
const REQUIRED_COLUMNS = ["iteration", "task", "repeat", "score"];

/** The rows of a CSV file of recorded scores. Other columns are ignored. */
export function readScoreFile(path: string): ScoreRow[] {
  const lineByEpisode = new Map<string, number>();
  const rows = parseCsvRecords(path).map(({ record, info }) => {
    const location = `${path}, line ${info.lines}`;
    const { data, error } = rowSchema.safeParse(record);
    if (!data) {
      const [issue] = error.issues;
      const column = String(issue?.path[0]);
      throw new InputError(`${location}: ${column} ${issue?.message}, got "${record[column]}"`);
    }
    const key = JSON.stringify([data.history, data.iteration, data.task, data.repeat]);
    if (lineByEpisode.has(key)) throw new InputError(`${location}: the same episode as line ${lineByEpisode.get(key)}`);
    lineByEpisode.set(key, info.lines);
    return data;
  });
  if (rows.length === 0) throw new InputError(`${path}: contains no scores`);
  return rows;
}

function parseCsvRecords(path: string) {
  try {
    if (statSync(path).size > MAX_BYTES) throw new Error("must be at most 16 MiB");
    const text = decodeUtf8Text(readFileSync(path)).normalize();
    return parse<{ record: Record<string, string>; info: { lines: number } }>(text, {
      columns: parseScoreCsvHeader,
      delimiter: text.match(/[,;\t]/)?.[0] ?? ",",
      record_delimiter: ["\r\n", "\n", "\r"],
      info: true,
      trim: true,
      skip_empty_lines: true,
      skip_records_with_empty_values: true,
    });
  } catch (error) {
    throw new InputError(`${path}: ${getErrorMessage(error)}`);
  }
}

function parseScoreCsvHeader(header: string[]): string[] {
  const names = header.map((name) => name.trim().toLowerCase());
  const missing = REQUIRED_COLUMNS.filter((name) => !names.includes(name));
  if (missing.length > 0) {
    throw new Error(
      `the first line must name the columns ${REQUIRED_COLUMNS.join(", ")}, but lacks ${missing.join(", ")}. ` +
        "Save the file as UTF-8 CSV with nothing above the header",
    );
  }
  const duplicate = Object.keys(rowSchema.shape).find((name) => names.indexOf(name) !== names.lastIndexOf(name));
  if (duplicate) throw new Error(`two columns are named ${duplicate}`);
  return names;
}
