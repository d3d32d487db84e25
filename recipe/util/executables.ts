import { existsSync, realpathSync, statSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The executable files of that name on PATH, in order, by their real paths. */
export function findExecutablesOnPath(name: string, path = process.env.PATH ?? ""): string[] {
  const files = path.split(delimiter).map((dir) => resolve(dir, name));
  return [...new Set(files.filter(isExecutable).map((file) => realpathSync(file)))];
}

export function isExecutable(path: string): boolean {
  if (!existsSync(path)) return false;
  const stat = statSync(path);
  return stat.isFile() && (stat.mode & 0o111) !== 0;
}
