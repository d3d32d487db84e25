import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { DEFAULTS } from "../../recipe/campaign/settings.ts";
import { FLAG_GROUPS } from "../../recipe/cli/flags.ts";
import { buildCliProgram } from "../../recipe/cli/program.ts";
import { PROVIDERS } from "../../recipe/model/registry.ts";
import { STRATEGIES } from "../../recipe/search/strategies/registry.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";

// The help texts are literals, because importing the settings or a registry would slow `--help` down.
const program = buildCliProgram(new AbortController().signal);
const getHelp = (name: string, command = program) =>
  command.options.find((option) => option.attributeName() === name)?.description;

test.each(STRATEGIES)("the help of --strategy names %s", (strategy) => {
  const replayCommand = program.commands.find((command) => command.name() === "replay");
  expect(getHelp("strategy")).toContain(strategy);
  expect(getHelp("strategy", replayCommand)).toContain(strategy);
});

test.each(PROVIDERS)("the help names the API $api and its environment variables", (provider) => {
  expect(getHelp("api")).toContain(provider.api);
  expect(getHelp("baseUrl")).toContain(`$${provider.baseUrlVariable}`);
  expect(getHelp("baseUrl")).toContain(`$${provider.apiKeyVariable}`);
});

test.each(Object.entries(DEFAULTS))("the help of %s states the default %s", (name, value) => {
  expect(getHelp(name)).toMatch(new RegExp(`\\(${RegExp.escape(String(value))}[;)]`));
});

test("docs/cli.md has the help text of every shared flag", () => {
  const page = readFileSync(resolvePackagePath("docs/cli.md"), "utf8").replaceAll("`", "");
  const rows = Object.values(FLAG_GROUPS).flatMap((flags) => flags.map(([syntax, help]) => `| ${syntax} | ${help} |`));
  expect(rows.filter((row) => !page.includes(row))).toEqual([]);
});
