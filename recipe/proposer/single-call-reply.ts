import { decodeUtf8Text, type Files } from "../harness/harness.ts";
import { InputError } from "../util/errors.ts";
import { replaceUniqueMatch } from "./file-edit.ts";

const CHANGE_OPENING_TAG = /<(file|edit|delete) path=/g;
const CHANGE_ELEMENT =
  /<file path=["'](?<file>[^"'\n]*)["']\s*>(?<content>.*?)<\/file>|<edit path=["'](?<edit>[^"'\n]*)["']\s*>(?<edits>.*?)<\/edit>|<delete path=["'](?<remove>[^"'\n]*)["']\s*\/?>/gs;

/** The format is specified in prompts/single-call.md. */
export function parseSingleCallReply(reply: string) {
  const text = reply.replace(/^\s*<think>.*?<\/think>/s, "");
  const prose = text.replace(CHANGE_ELEMENT, "");
  const extractXmlElementText = (name: string) => new RegExp(`<${name}>(.*?)</${name}>`, "s").exec(prose)?.[1]?.trim();
  return {
    parentId: extractXmlElementText("parent"),
    hypothesis: extractXmlElementText("hypothesis") ?? "",
    /** Throws `InputError` unless every change in the reply is complete and applies to `parent`. */
    applyChanges(parent: Files): Files {
      if (text.match(CHANGE_OPENING_TAG)?.length !== text.match(CHANGE_ELEMENT)?.length) {
        throw new InputError("the reply has a <file>, <edit> or <delete> tag that is not closed");
      }
      return prose === text ? replaceEntryFileWithCodeBlock(parent, text) : applyXmlFileChanges(parent, text);
    },
  };
}

function applyXmlFileChanges(parent: Files, text: string): Files {
  const files = new Map(parent);
  for (const { groups = {} } of text.matchAll(CHANGE_ELEMENT)) {
    const { file, content = "", edit, edits = "", remove } = groups;
    if (file !== undefined) files.set(file, Buffer.from(stripCodeFenceFromFileContent(file, content)));
    const path = edit ?? remove;
    if (path === undefined) continue;
    const bytes = files.get(path);
    if (!bytes) throw new InputError(`${path}: the parent has no such file`);
    if (edit === undefined) files.delete(path);
    else files.set(path, Buffer.from(applySearchReplaceEdits(path, decodeUtf8Text(bytes), edits)));
  }
  return files;
}

function applySearchReplaceEdits(path: string, text: string, edits: string): string {
  const pairs = [...edits.matchAll(/<old>(.*?)<\/old>\s*<new>(.*?)<\/new>/gs)];
  if (pairs.length === 0 || pairs.length !== edits.split("<old>").length - 1) {
    throw new InputError(`${path}: an <edit> needs <old> and <new>`);
  }
  return pairs.reduce(
    (edited, [, old = "", replacement = ""]) => replaceUniqueMatch(edited, { path, old, new: replacement }),
    text,
  );
}

/** Removes the line break after the opening tag, and the code fence that models often add. */
function stripCodeFenceFromFileContent(path: string, content: string): string {
  const fenced = path.endsWith(".md") ? null : /^\s*(`{3,})\w*\r?\n(.*\n)\1\s*$/s.exec(content);
  return fenced?.[2] ?? content.replace(/^\r?\n/, "");
}

/** Small models ignore the tags and reply with the entry module in one code block. */
function replaceEntryFileWithCodeBlock(parent: Files, text: string): Files {
  const blocks = [...text.matchAll(/^(`{3,})\w*\r?\n(.*?)^\1\s*$/gms)];
  const code = blocks.length === 1 ? blocks[0]?.[2] : undefined;
  if (!code?.includes("export default") || !parent.has("harness.ts")) {
    throw new InputError('the reply changes no file: it needs a <file path="..."> or an <edit>');
  }
  return new Map(parent).set("harness.ts", Buffer.from(code));
}
