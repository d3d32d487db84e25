import { decodeUtf8Text } from "../harness/harness.ts";
import type { TaskInfo } from "../task/task.ts";
import { type HarnessChange, listChangedPaths } from "./diff.ts";
import type { Evidence } from "./proposer.ts";

/** This many consecutive words of an instruction count as a copy, as does all of a shorter instruction. */
const NGRAM_SIZE = 12;
const MIN_INSTRUCTION_WORDS = 7;
const MIN_SHARING_FAMILIES = 5;

/**
 * Describes task-specific text that `files` adds, or returns null. Text that `parent` or the arm's policy
 * already contains does not count, even if it moved to another file.
 */
export function findTaskLeak(
  { parent, files }: HarnessChange,
  { tasks, arm }: Pick<Evidence, "tasks" | "arm">,
): string | null {
  const inheritedTexts = [arm?.policy ?? "", ...parent.entries().map(joinFilePathAndTextForSearch)];
  const inheritedText = inheritedTexts.join("\n").toLowerCase();
  const markers = tasks.flatMap(listTaskIdentifyingTerms);
  const ngrams = buildNgramIndex(tasks);
  for (const ngram of findIndexedNgrams(inheritedText, ngrams)) ngrams.delete(ngram);

  for (const path of listChangedPaths(parent, files)) {
    const bytes = files.get(path);
    if (!bytes) continue;
    const text = joinFilePathAndTextForSearch([path, bytes]).toLowerCase();
    const marker = markers.find(({ term }) => containsWord(text, term) && !containsWord(inheritedText, term));
    if (marker) return `${path} adds ${marker.description}`;
    const [ngram] = findIndexedNgrams(text, ngrams);
    if (ngram) return `${path} copies from the instruction of ${ngrams.get(ngram)}: "${ngram}"`;
  }
  return null;
}

/** Returns a file's path and text, with the whitespace escapes of string literals replaced by spaces. */
function joinFilePathAndTextForSearch([path, bytes]: [string, Buffer]): string {
  return `${path}\n${decodeUtf8Text(bytes).replace(/\\[nrt]/g, " ")}`;
}

function listTaskIdentifyingTerms(task: TaskInfo): { term: string; description: string }[] {
  const names = [task.name, task.name.split("/").at(-1) ?? ""].filter(
    (name) => isDistinctiveTerm(name) && !isTechnicalTerm(name, task),
  );
  return [
    ...names.map((name) => ({ term: name.toLowerCase(), description: `the name of the task ${task.name}` })),
    ...task.literals.filter(isDistinctiveTerm).map((literal) => ({
      term: literal.toLowerCase(),
      description: `${JSON.stringify(literal)}, which is particular to the task ${task.name}`,
    })),
  ];
}

/** An ordinary word or a short number is no evidence of a leak, even if it is a task's name. */
function isDistinctiveTerm(term: string): boolean {
  return term.length >= 5 && !/^(\p{Lu}?\p{Ll}{0,19}|\p{Lu}{1,9})$/u.test(term);
}

/** Matches a name such as `cherry-pick` or `base64`, which the instruction uses as a word of its prose. */
function isTechnicalTerm(name: string, task: TaskInfo): boolean {
  const word = name.toLowerCase();
  if (!/^(?!task)[a-z]{3,}(-[a-z]{3,}|\d{1,3})$/.test(word)) return false;
  return new RegExp(`(^|\\s)${word}\\s`).test(task.instruction.toLowerCase());
}

/** Ignores occurrences of `term` inside a longer word. */
function containsWord(text: string, term: string): boolean {
  const isAlphanumericAt = (position: number) => /[\p{L}\p{N}]/u.test(text[position] ?? "");
  for (let index = text.indexOf(term); index >= 0; index = text.indexOf(term, index + 1)) {
    if (!isAlphanumericAt(index - 1) && !isAlphanumericAt(index + term.length)) return true;
  }
  return false;
}

/** Drops punctuation, so that quoting and line wrapping cannot hide a copy. */
function splitWords(text: string): string[] {
  return text.toLowerCase().match(/\p{Ideographic}|[^\P{L}\p{Ideographic}]+|\p{N}+/gu) ?? [];
}

/**
 * Maps the n-grams of each instruction to its task's name. N-grams that most families share are the suite's
 * common rules, which general advice may repeat, so they are omitted unless a task has no others.
 */
function buildNgramIndex(tasks: readonly TaskInfo[]): Map<string, string> {
  const ngramsByTask = new Map(tasks.map((task) => [task, listNgrams(splitWords(task.instruction))]));
  const familiesByNgram = new Map<string, Set<string>>();
  for (const [task, ngrams] of ngramsByTask) {
    for (const ngram of ngrams) familiesByNgram.getOrInsert(ngram, new Set()).add(task.family);
  }
  const sharingThreshold = Math.max(MIN_SHARING_FAMILIES, new Set(tasks.map((task) => task.family)).size / 2);
  return new Map(
    [...ngramsByTask].flatMap(([task, ngrams]) => {
      const distinctive = ngrams.filter((ngram) => (familiesByNgram.get(ngram)?.size ?? 0) < sharingThreshold);
      return (distinctive.length > 0 ? distinctive : ngrams).map((ngram) => [ngram, task.name] as const);
    }),
  );
}

function listNgrams(words: readonly string[]): string[] {
  if (words.length < MIN_INSTRUCTION_WORDS) return [];
  const length = Math.max(1, words.length - NGRAM_SIZE + 1);
  return Array.from({ length }, (_, index) => words.slice(index, index + NGRAM_SIZE).join(" "));
}

function findIndexedNgrams(text: string, ngrams: ReadonlyMap<string, string>): string[] {
  const words = splitWords(text);
  const matches: string[] = [];
  for (let index = 0; index < words.length; index++) {
    let ngram = words.slice(index, index + MIN_INSTRUCTION_WORDS - 1).join(" ");
    for (const word of words.slice(index + MIN_INSTRUCTION_WORDS - 1, index + NGRAM_SIZE)) {
      ngram += ` ${word}`;
      if (ngrams.has(ngram)) matches.push(ngram);
    }
  }
  return matches;
}
