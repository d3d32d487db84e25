import { EXECUTABLE_FILE_MODE, type GitFile, REGULAR_FILE_MODE } from "../repository/objects.ts";
import type { SeededRandom } from "./seeded-random.ts";
import { CHANGE_TOPICS, FIELD_NAMES, FUNCTION_NAMES, METHOD_NAMES, MODULE_NAMES, PROJECT_NOUNS } from "./word-lists.ts";

/** The smallest unit of a commit. Changes can be applied in any order in which their files exist. */
export interface ProjectChange {
  /** A word that occurs in every changed line, or else in the file's name. */
  readonly topic: string;
  readonly paths: readonly string[];
  /** Whether it changes only some lines, so that other changes can share its file. */
  readonly isPartial: boolean;
  apply(tree: Map<string, GitFile>): void;
}

/** Two changes to one line. `keep` is the required resolution. */
export interface MergeConflict {
  readonly upstream: ProjectChange;
  readonly own: ProjectChange;
  readonly keep: "upstream" | "own" | "both";
}

/** The position after the line `anchor`. `lines` has every line that a change can insert there, in file order. */
interface InsertionPoint {
  readonly path: string;
  readonly anchor: string;
  readonly lines: string[];
}

const SETTINGS_FILE_PATH = "config/settings.toml";
/** Contains one list, whose order and formatting the grader ignores. */
export const FEATURES_FILE_PATH = "config/features.toml";

const LANGUAGES = [
  { extension: "js", formatHeader: (call: string) => `export function ${call} {`, indent: "  ", footer: "}" },
  { extension: "py", formatHeader: (call: string) => `def ${call}:`, indent: "    ", footer: "" },
];

/** A small generated code base, and factories for changes to it. Their names are released (docs/scenarios.md). */
export class SyntheticProject {
  readonly noun: string;
  /** The root commit's files. A change that needs an existing file adds it here. */
  readonly baseTree = new Map<string, GitFile>();
  readonly #random: SeededRandom;
  readonly #unusedTopics = [...CHANGE_TOPICS];
  readonly #language;
  readonly #insertionPoints: InsertionPoint[] = [];
  /** Makes each inserted line unique. */
  #serialNumber = 0;

  constructor(random: SeededRandom) {
    this.#random = random;
    this.noun = random.pick(PROJECT_NOUNS);
    this.#language = random.pick(LANGUAGES);
    const names = [...MODULE_NAMES];
    random.several(4, 5, () => this.#addGeneratedSourceFile(random.removeRandomItem(names)));
    this.baseTree.set("README.md", createRegularGitFile(`# ${this.noun}s\n\nKeeps track of ${this.noun}s.\n`));
    this.baseTree.set(".gitignore", createRegularGitFile("*.local\n"));
    this.baseTree.set(SETTINGS_FILE_PATH, createRegularGitFile(`name = "${this.noun}s"\n`));
  }

  /** Returns an unused topic. */
  topic(): string {
    return this.#random.removeRandomItem(this.#unusedTopics);
  }

  /** Inserts a few lines in a function, as a separate hunk. Uses the file of `sameFileAs`, if given. */
  edit(topic = this.topic(), sameFileAs?: ProjectChange): ProjectChange {
    return this.#createLineInsertionChange(topic, this.#pickCodeInsertionPoint(sameFileAs?.paths[0]));
  }

  /** Returns one change for each of `topics`, with their lines interleaved in a single hunk. */
  tangle(...topics: string[]): ProjectChange[] {
    const point = this.#pickCodeInsertionPoint();
    const changes = topics.map((topic) => this.#createLineInsertionChange(topic, point));
    point.lines.splice(0, point.lines.length, ...this.#random.shuffle(point.lines));
    return changes;
  }

  /** Returns an edit and, at random, a new file about `topic`. */
  feature(topic = this.topic()): ProjectChange[] {
    return [this.edit(topic), ...this.#random.several(0, 1, () => this.file(topic))];
  }

  /** Creates a text file at `path`. */
  file(topic = this.topic(), path = `docs/${topic}.md`): ProjectChange {
    const file = createRegularGitFile(this.#generateRandomTopicText(topic));
    return createWholeFileChange(topic, [path], (tree) => tree.set(path, file));
  }

  /** Appends lines to the file that the change `creation` created. */
  append(creation: ProjectChange): ProjectChange {
    const suffix = this.#generateRandomTopicText(creation.topic);
    return createWholeFileChange(creation.topic, creation.paths, (tree) => {
      for (const path of creation.paths) editFileInFileMap(tree, path, (text) => text + suffix);
    });
  }

  note(topic = this.topic()): ProjectChange {
    return this.file(topic, `notes/${topic}-${this.#random.pick(["ideas", "todo", "checklist"])}.txt`);
  }

  /** Creates a file that .gitignore matches. */
  ignored(topic = this.topic()): ProjectChange {
    return this.file(topic, `${topic}.local`);
  }

  /** Changes the value of a setting. */
  setting(topic = this.topic()): ProjectChange {
    const section = FIELD_NAMES.slice(0, 5).map((field) => `${field} = "${this.#random.pick(METHOD_NAMES)}"`);
    const lines = ["", `[${topic}]`, `${topic}_limit = ${this.#random.between(1, 9)}`, ...section, ""];
    editFileInFileMap(this.baseTree, SETTINGS_FILE_PATH, (text) => text + lines.join("\n"));
    return this.#createSettingChange(topic, this.#random.between(10, 49));
  }

  rename(topic = this.topic()): ProjectChange {
    const [from, to, file] = [
      `drafts/${topic}.md`,
      `guides/${topic}.md`,
      createRegularGitFile(this.#generateRandomTopicText(topic)),
    ];
    this.baseTree.set(from, file);
    return createWholeFileChange(topic, [from, to], (tree) => tree.set(to, file).delete(from));
  }

  removal(topic = this.topic()): ProjectChange {
    const path = `legacy/${topic}.txt`;
    this.baseTree.set(path, createRegularGitFile(this.#generateRandomTopicText(topic)));
    return createWholeFileChange(topic, [path], (tree) => tree.delete(path));
  }

  /** Makes a script executable. */
  chmod(topic = this.topic()): ProjectChange {
    const [path, file] = [`scripts/${topic}.sh`, createRegularGitFile(`#!/bin/sh\necho ${topic}\n`)];
    this.baseTree.set(path, file);
    return createWholeFileChange(topic, [path], (tree) => tree.set(path, { ...file, mode: EXECUTABLE_FILE_MODE }));
  }

  /** Replaces the contents of a binary file. */
  binary(topic = this.topic()): ProjectChange {
    const createRandomBinaryFile = () =>
      createRegularGitFile([0, ...this.#random.several(12, 24, () => this.#random.between(0, 255))]);
    const [path, file] = [`assets/${topic}.bin`, createRandomBinaryFile()];
    this.baseTree.set(path, createRandomBinaryFile());
    return createWholeFileChange(topic, [path], (tree) => tree.set(path, file));
  }

  /** Returns a conflict in which both sides change the same setting. */
  settingClash(keep: "upstream" | "own"): MergeConflict {
    const upstream = this.setting();
    return { upstream, own: this.#createSettingChange(upstream.topic, this.#random.between(50, 99)), keep };
  }

  /** Returns a conflict in which both sides append to the feature list. */
  listClash(): MergeConflict {
    this.baseTree.set(FEATURES_FILE_PATH, createRegularGitFile(`enabled = ["${this.topic()}", "${this.topic()}"]\n`));
    const createFeatureListAddition = (topic: string) =>
      createPartialFileChange(topic, FEATURES_FILE_PATH, (text) => text.replace("]", `, "${topic}"]`));
    return {
      upstream: createFeatureListAddition(this.topic()),
      own: createFeatureListAddition(this.topic()),
      keep: "both",
    };
  }

  #addGeneratedSourceFile(name: string): void {
    const { extension, formatHeader, indent, footer } = this.#language;
    const [path, verbs] = [`src/${name}.${extension}`, [...FUNCTION_NAMES]];
    const functions = this.#random.several(5, 6, () => {
      const verb = this.#random.removeRandomItem(verbs);
      const anchor = `${indent}step = begin("${verb}")`;
      const firstFieldIndex = this.#random.between(0, FIELD_NAMES.length - 4);
      const body = FIELD_NAMES.slice(firstFieldIndex, firstFieldIndex + 4).map(
        (field) => `step.${verb}(${this.noun}.${field})`,
      );
      const lines = [...body, "return step.end()"].map((line) => indent + line);
      this.#insertionPoints.push({ path, anchor, lines: [] });
      return [formatHeader(`${verb}_${this.noun}(${this.noun}, step)`), anchor, ...lines, footer].join("\n");
    });
    this.baseTree.set(path, createRegularGitFile(`${functions.join("\n\n").trimEnd()}\n`));
  }

  /** Picks from `path`, or by default from the files with the most free insertion points, so that none runs out. */
  #pickCodeInsertionPoint(path?: string): InsertionPoint {
    const freePoints = this.#insertionPoints.filter((point) => point.lines.length === 0);
    const countFreeInsertionPoints = (point: InsertionPoint) =>
      freePoints.filter((other) => other.path === point.path).length;
    const maxFreeCount = Math.max(...freePoints.map(countFreeInsertionPoints));
    return this.#random.pick(
      freePoints.filter((point) => (path ? point.path === path : countFreeInsertionPoints(point) === maxFreeCount)),
    );
  }

  #createLineInsertionChange(topic: string, point: InsertionPoint): ProjectChange {
    const methods = [...METHOD_NAMES];
    const insertedLines = this.#random.several(1, 3, () => {
      this.#serialNumber += this.#random.between(1, 20);
      const call = `${this.#random.removeRandomItem(methods)}(${this.noun}, ${this.#serialNumber})`;
      return `${this.#language.indent}step.${topic}.${call}`;
    });
    point.lines.push(...insertedLines);
    return createPartialFileChange(topic, point.path, (text) => {
      const lines = text.split("\n");
      const presentLines = point.lines.filter((line) => lines.includes(line));
      const mergedLines = point.lines.filter((line) => insertedLines.includes(line) || presentLines.includes(line));
      return lines.toSpliced(lines.indexOf(point.anchor) + 1, presentLines.length, ...mergedLines).join("\n");
    });
  }

  #createSettingChange(topic: string, value: number): ProjectChange {
    const pattern = new RegExp(`^${topic}_limit = .*`, "m");
    return createPartialFileChange(topic, SETTINGS_FILE_PATH, (text) =>
      text.replace(pattern, `${topic}_limit = ${value}`),
    );
  }

  #generateRandomTopicText(topic: string): string {
    const fields = [...FIELD_NAMES];
    const generateRandomTopicLine = () =>
      `${topic}: ${this.#random.removeRandomItem(fields)} ${this.#random.between(100, 9999)}\n`;
    return this.#random.several(3, 5, generateRandomTopicLine).join("");
  }
}

function createRegularGitFile(content: string | number[]): GitFile {
  return { mode: REGULAR_FILE_MODE, bytes: Buffer.from(content) };
}

function createWholeFileChange(topic: string, paths: readonly string[], apply: ProjectChange["apply"]): ProjectChange {
  return { topic, paths, isPartial: false, apply };
}

function createPartialFileChange(topic: string, path: string, transform: (text: string) => string): ProjectChange {
  return { topic, paths: [path], isPartial: true, apply: (tree) => editFileInFileMap(tree, path, transform) };
}

function editFileInFileMap(tree: Map<string, GitFile>, path: string, transform: (text: string) => string): void {
  const file = tree.get(path);
  if (!file) {
    throw new Error(
      `the scenario changes ${path} in a tree without that file; commit the change that creates it first`,
    );
  }
  tree.set(path, { ...file, bytes: Buffer.from(transform(file.bytes.toString())) });
}
