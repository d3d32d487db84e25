import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { buildCliProgram } from "../recipe/cli/program.ts";
import { resolvePackagePath } from "../recipe/util/package-path.ts";
import { listAllCommands, PAGES, readPage } from "./support/docs.ts";

it("describes every command and flag", () => {
  const commands = listAllCommands(buildCliProgram(new AbortController().signal));
  const names = commands.flatMap((command) => [command.name(), ...command.options.map(({ long }) => long)]);
  expect(names.filter((name) => name !== "--version" && !readPage("docs/cli.md").includes(name))).toEqual([]);
});

it("links only to files and headings that exist", () => {
  const listAnchors = (page: string) =>
    [...readPage(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = PAGES.flatMap((page) =>
    [...readPage(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(resolvePackagePath(target)) && (!anchor || listAnchors(target).includes(anchor))
        ? []
        : [`${page}: ${link}`];
    }),
  );
  expect(broken).toEqual([]);
});
