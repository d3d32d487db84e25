import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa, execaSync } from "execa";
import { expect, it } from "vitest";
import { buildCliProgram } from "../recipe/cli/program.ts";
import { resolvePackagePath } from "../recipe/util/package-path.ts";
import { createTempDirectory, runCli } from "./support/cli.ts";
import { listAllCommands, listCodeBlocks, PAGES, readPage } from "./support/docs.ts";
import { startMockServer } from "./support/mock-server.ts";

/** Returns the arguments of each Lorimer command in the shell blocks of `text`, split by bash. */
function listCliInvocations(text: string): string[][] {
  const lines = listCodeBlocks(text, "sh").join("\n").replaceAll("\\\n", " ");
  const matches = [...lines.matchAll(/(?:^|&& )(?:\w+=\S+ )*(?:\.\/run\.sh|(?:npx )?lorimer) (.*?)(?= &&| [>|] |$)/gm)];
  const splitWords = (words: string) => execaSync("bash", ["-fc", `printf '%s\\n' ${words}`]).stdout.split("\n");
  return matches.map(([, words]) => splitWords(words));
}

it("parses every command in the manual", async () => {
  const commands = PAGES.flatMap((page) => listCliInvocations(readPage(page)));
  expect(commands.length).toBeGreaterThan(30);
  for (const args of commands) {
    const program = buildCliProgram(new AbortController().signal);
    for (const command of listAllCommands(program)) command.action(() => {});
    await program.parseAsync(args, { from: "user" });
    const isCampaign = args[0].startsWith("--");
    expect(isCampaign ? program.args : [], args.join(" ")).toEqual([]);
    expect(isCampaign || program.commands.some((command) => command.name() === args[0]), args.join(" ")).toBe(true);
  }
});

it("runs the README's commands from init to run against a scripted model", async () => {
  const cwd = createTempDirectory();
  const { baseUrl } = await startMockServer(({ messages }) =>
    messages.at(-1).content === "Count the files" ? "```bash\nls | wc -l > count\n```" : "DONE",
  );
  const env = { LORIMER_MODEL: "scripted", OPENAI_BASE_URL: baseUrl };
  for (const args of listCliInvocations(readPage("README.md").split("## Your own tasks")[1])) {
    const run = await runCli(
      args.map((arg) => (arg === "ID" ? readdirSync(join(cwd, "work"))[0] : arg)),
      { cwd, env },
    );
    expect(run.exitCode, `${args.join(" ")}\n${run.stderr}`).toBe(0);
  }
  expect(readdirSync(cwd)).toEqual(expect.arrayContaining(["report.html", "winner", "count"]));
});

it("runs the library's example", async () => {
  const cwd = createTempDirectory({ "example.mjs": listCodeBlocks(readPage("docs/library.md"), "js")[0] });
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(resolvePackagePath(), join(cwd, "node_modules/lorimer"));
  expect((await execa(process.execPath, ["example.mjs"], { cwd })).stdout).toBe("better");
});
