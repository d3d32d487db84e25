import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterEach, expect, test, vi } from "vitest";
import { DEFAULT_LIMITS } from "../../recipe/episode/episode.ts";
import { type Script, sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { runHarnessInUserDirectory } from "../../recipe/runner/run-in-directory.ts";
import { InputError, VoidError } from "../../recipe/util/errors.ts";
import { createTempDirectory } from "../support/cli.ts";
import { createHarnessFromSources, createHarnessWithBody } from "../support/episode.ts";
import { createScriptedGateway } from "../support/mock-server.ts";

afterEach(() => vi.unstubAllEnvs());

const EXEC_REPLY_HARNESS = createHarnessWithBody("console.log((await context.exec((await ask()).text)).stdout)");

async function runScripted(dir: string, script: Script, harness = EXEC_REPLY_HARNESS) {
  const { gateway } = await createScriptedGateway(script);
  const { signal } = new AbortController();
  const defaults = { instruction: "Go.", limits: DEFAULT_LIMITS, arm: null };
  return runHarnessInUserDirectory({ ...defaults, harness, directory: dir, gateway, signal });
}

test("the agent changes the directory in place, and sees nothing beside it", async () => {
  const root = createTempDirectory({ "mon café/a.txt": "a\n", "private.txt": "private" });
  const dir = join(root, "mon café");
  symlinkSync(join(root, "private.txt"), join(dir, "link"));
  vi.stubEnv("OPENAI_API_KEY", "private");
  const { trajectory } = await runScripted(
    dir,
    () => "echo b >>a.txt; echo x >../new; cat link ../private.txt; env; pwd",
  );
  expect(trajectory.extra.log).toContain(dir);
  expect(trajectory.extra.log).not.toContain("private");
  expect(readFileSync(join(dir, "a.txt"), "utf8")).toBe("a\nb\n");
  expect(readdirSync(dir).sort()).toEqual(["a.txt", "link"]);
  expect(readdirSync(root).sort()).toEqual(["mon café", "private.txt"]);
});

test("commits carry the user's identity", async () => {
  const home = createTempDirectory({ ".gitconfig": "[user]\nname = Author A\nemail = a@example.invalid\n" });
  vi.stubEnv("HOME", home);
  const dir = createTempDirectory({ "a.txt": "a" });
  await runScripted(dir, () => "git init -q && git add . && git commit -qm Add");
  const { stdout } = await execa("git", ["log", "--format=%an %ce"], { cwd: dir });
  expect(stdout).toBe("Author A a@example.invalid");
});

test("when the provider fails, the directory keeps its files and the work so far", async () => {
  const dir = createTempDirectory({ "a.txt": "a" });
  const harness = createHarnessWithBody("await context.exec('touch b.txt'); await ask()");
  const script = ({ messages, response }) =>
    messages[0].content === "hi" ? sendJsonHttpResponse(response, 500, {}) : "OK";
  const failing = runScripted(dir, script, harness);
  await expect(failing).rejects.toBeInstanceOf(VoidError);
  expect(readdirSync(dir).sort()).toEqual(["a.txt", "b.txt"]);
});

test("a home directory, a missing directory and a broken harness are refused", async () => {
  const root = createTempDirectory({ "home/key": "k" });
  vi.stubEnv("HOME", join(root, "home"));
  await expect(runScripted(root, () => "true")).rejects.toThrow(/your home/);
  await expect(runScripted(join(root, "home"), () => "true")).rejects.toThrow(/your home/);
  await expect(runScripted(join(root, "none"), () => "true")).rejects.toThrow(/no such directory/);
  await expect(runScripted(createTempDirectory(), () => "true", createHarnessFromSources({}))).rejects.toBeInstanceOf(
    InputError,
  );
});
