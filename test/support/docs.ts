import { readdirSync, readFileSync } from "node:fs";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";

export const PAGES = [
  "README.md",
  "RESULTS.md",
  ...readdirSync(resolvePackagePath("docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
export const readPage = (page: string) => readFileSync(resolvePackagePath(page), "utf8");
export const listCodeBlocks = (text: string, language: string) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, body]) => body);
export const listAllCommands = (command) => [command, ...command.commands.flatMap(listAllCommands)];
