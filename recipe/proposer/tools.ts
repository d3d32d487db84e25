import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import { z } from "zod";
import { writeDirectoryFiles } from "../harness/directory.ts";
import { decodeUtf8Text } from "../harness/harness.ts";
import type { ToolCall } from "../model/chat.ts";
import { getErrorMessage, InputError, PauseError, VoidError } from "../util/errors.ts";
import { copyAsWellFormedUnicode, truncateMiddle } from "../util/truncate.ts";
import type { CandidateEditor } from "./candidate-editor.ts";
import { findHarnessPathProblem, replaceUniqueMatch } from "./file-edit.ts";
import { grepDirectory } from "./grep.ts";

function defineProposerTool<Shape extends z.ZodRawShape>(
  description: string,
  shape: Shape,
  run: (input: z.infer<z.ZodObject<Shape>>, editor: CandidateEditor, maxLength: number) => string | Promise<string>,
) {
  const schema = z.object(shape);
  const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: "input" });
  return {
    description,
    parameters,
    run(input: unknown, editor: CandidateEditor, maxLength: number) {
      const parsed = schema.safeParse(input);
      if (!parsed.success) throw new InputError(z.prettifyError(parsed.error));
      return run(parsed.data, editor, maxLength);
    },
  };
}

const path = z.string();
const offset = z.number().optional().describe("Characters to skip, to get the next page.");

const TOOLS = new Map(
  Object.entries({
    list: defineProposerTool(
      'Lists a directory; "." is the workspace.',
      { path, offset },
      (input, editor, maxLength) => {
        const entries = readdirSync(resolveExistingWorkspacePath(editor, input.path), { withFileTypes: true });
        const names = entries.map((entry) => entry.name + (entry.isDirectory() ? "/" : ""));
        return paginateText(names.sort().join("\n"), input.offset, maxLength);
      },
    ),
    search: defineProposerTool(
      "Counts and shows the lines that match a JavaScript regex, ignoring case.",
      { pattern: z.string(), glob: z.string().optional().describe("Such as **/*.fail.md") },
      ({ pattern, glob }, { dir, signal }) => grepDirectory({ dir, pattern, glob: glob || "**" }, signal),
    ),
    read: defineProposerTool("Reads a file, a page at a time.", { path, offset }, (input, editor, maxLength) =>
      paginateText(
        decodeUtf8Text(readFileSync(resolveExistingWorkspacePath(editor, input.path))),
        input.offset,
        maxLength,
      ),
    ),
    edit: defineProposerTool(
      "Replaces text that occurs exactly once in a file under candidate/.",
      { path, old: z.string(), new: z.string() },
      (input, editor) => {
        const text = decodeUtf8Text(readFileSync(join(editor.dir, requirePathInCandidateDirectory(input.path))));
        return writeCandidateFile(editor, input.path, replaceUniqueMatch(text, input));
      },
    ),
    write: defineProposerTool(
      "Creates or replaces a file under candidate/.",
      { path, content: z.string() },
      (input, editor) => writeCandidateFile(editor, input.path, input.content),
    ),
    remove: defineProposerTool("Removes a file or directory under candidate/.", { path }, (input, editor) => {
      rmSync(join(editor.dir, requirePathInCandidateDirectory(input.path)), { recursive: true });
      return "Removed.";
    }),
    start_from: defineProposerTool(
      "Makes another harness the parent: candidate/ becomes a copy of it, and edits are lost.",
      { id: z.string() },
      ({ id }, editor) => editor.resetCandidateToParent(id),
    ),
    check: defineProposerTool(
      "Checks candidate/ against the rules, loads it and checks its types. Runs no task.",
      {},
      (_, editor) => editor.validateAndTypecheckCandidate(),
    ),
    submit: defineProposerTool(
      "Hands candidate/ in and ends your work, unless it would be refused.",
      { hypothesis: z.string().trim().min(1) },
      ({ hypothesis }, editor) => editor.submitCandidate(hypothesis),
    ),
  }),
);

export const PROPOSER_TOOL_SPECS = [...TOOLS].map(([name, { description, parameters }]) => ({
  name,
  description,
  parameters,
}));

export interface ProposerToolResult {
  ok: boolean;
  content: string;
}

/** Returns at most `maxLength` characters. An invalid call gets an error result, so that the model can correct it. */
export async function runProposerTool(
  call: Pick<ToolCall, "name" | "arguments">,
  editor: CandidateEditor,
  maxLength: number,
): Promise<ProposerToolResult> {
  try {
    const tool = TOOLS.get(call.name);
    if (!tool) throw new InputError(`no such tool; there are ${[...TOOLS.keys()].join(", ")}`);
    // Some models send null for an argument that they intend to omit.
    const input: unknown = JSON.parse(call.arguments || "{}", (_, value) => value ?? undefined);
    return { ok: true, content: truncateMiddle(await tool.run(input, editor, maxLength), maxLength) || "(empty)" };
  } catch (error) {
    editor.signal.throwIfAborted();
    if (error instanceof PauseError || error instanceof VoidError) throw error;
    const reason = getErrorMessage(error).replaceAll(`${editor.dir}/`, "");
    return { ok: false, content: truncateMiddle(`Error: ${reason}`, maxLength) };
  }
}

/** A lexical check suffices: no tool creates a symlink, so the workspace has none. */
function normalizeWorkspacePath(path: string): string {
  const normalized = posix.normalize(path).replace(/(.)\/$/, "$1");
  const problem = normalized === "." ? null : findHarnessPathProblem(normalized);
  if (problem) throw new InputError(problem);
  return normalized;
}

function resolveExistingWorkspacePath(editor: CandidateEditor, path: string): string {
  const file = join(editor.dir, normalizeWorkspacePath(path));
  if (!existsSync(file)) throw new InputError(`${path}: no such file or directory`);
  return file;
}

function requirePathInCandidateDirectory(path: string): string {
  const normalized = normalizeWorkspacePath(path);
  if (normalized.startsWith("candidate/")) return normalized;
  throw new InputError(`${path}: only paths under candidate/ can be changed`);
}

function writeCandidateFile(editor: CandidateEditor, path: string, text: string): string {
  writeDirectoryFiles(editor.dir, new Map([[requirePathInCandidateDirectory(path), Buffer.from(text)]]));
  return "Written.";
}

function paginateText(text: string, offset = 0, maxLength: number): string {
  const start = Math.max(0, Math.floor(offset));
  if (text.length - start <= maxLength) return copyAsWellFormedUnicode(text.slice(start));
  const end = start + maxLength - 80;
  return `${copyAsWellFormedUnicode(text.slice(start, end))}\n[${text.length - end} more characters: offset ${end}]`;
}
