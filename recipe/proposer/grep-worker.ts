import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import picomatch from "picomatch";
import { computeSum } from "../util/statistics.ts";
import { copyAsWellFormedUnicode } from "../util/truncate.ts";
import type { GrepQuery } from "./grep.ts";

const MAX_LINES = 100;
const MAX_LINES_PER_FILE = 5;

function* walkFiles(dir: string, prefix = ""): Generator<string> {
  for (const entry of readdirSync(join(dir, prefix), { withFileTypes: true })) {
    if (entry.isDirectory()) yield* walkFiles(dir, `${prefix}${entry.name}/`);
    else if (entry.isFile()) yield prefix + entry.name;
  }
}

function searchFilesByRegex({ dir, pattern, glob }: GrepQuery): string {
  const regex = new RegExp(pattern, "i");
  const trimmedGlob = glob.replace(/\/+$/, "");
  const matchesGlob = picomatch([trimmedGlob, `${trimmedGlob}/**`, `**/${trimmedGlob}`], { dot: true });
  const excerpts: string[] = [];
  const matchCounts: number[] = [];
  for (const path of walkFiles(dir)) {
    if (!matchesGlob(path)) continue;
    let matchCount = 0;
    for (const [index, line] of readFileSync(join(dir, path), "utf8").split("\n").entries()) {
      const matchIndex = line.search(regex);
      if (matchIndex < 0 || ++matchCount > MAX_LINES_PER_FILE || excerpts.length >= MAX_LINES) continue;
      const start = Math.max(0, matchIndex - 80);
      excerpts.push(`${path}:${index + 1}: ${copyAsWellFormedUnicode(line.slice(start, start + 200))}`);
    }
    matchCounts.push(matchCount);
  }
  const summary = `${computeSum(matchCounts)} lines match, in ${matchCounts.filter(Boolean).length} of ${matchCounts.length} files.`;
  return [summary, ...excerpts].join("\n");
}

parentPort?.postMessage(searchFilesByRegex(workerData));
