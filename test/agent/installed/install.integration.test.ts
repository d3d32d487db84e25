import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import {
  ensureAgentPackageBundle,
  getBundleCacheDirectory,
  type Requirements,
} from "../../../recipe/agent/installed/bundle.ts";
import { PINNED_RELEASES, pydanticDeep } from "../../../recipe/agent/installed/pydantic-deep.ts";
import { resolveHarborPythonFile } from "../../../recipe/harbor/installation.ts";
import { runHostBash } from "../../support/arms.ts";
import { createTempDirectory, runCli } from "../../support/cli.ts";
import { loadSeedFixture } from "../../support/episode.ts";
import {
  createTouchTasksRoot,
  describeWithHarbor,
  HARBOR_TEST_IMAGE,
  runScriptedHarborEpisode,
  stubEnv,
  TEST_API_KEY,
} from "../../support/harbor.ts";
import { startMockServer } from "../../support/mock-server.ts";

const ARCH = process.arch === "arm64" ? "aarch64" : "x86_64";

/** Installs for the test image, and lists the packages as `name==version`. */
async function installPackages(requirements: Requirements): Promise<string[]> {
  const bundle = await ensureAgentPackageBundle({ ...requirements, arch: ARCH, libc: "gnu", python: "3.13" });
  return readdirSync(join(getBundleCacheDirectory(), bundle, "packages"))
    .filter((name) => name.endsWith(".dist-info"))
    .map((name) => name.replace(".dist-info", "").replace("-", "==").replaceAll("_", "-"));
}

/** Replaces pydantic-deep's repository by one whose commit predates six 1.17.0. Returns the commit id. */
function createUpstreamRepository(agent = "") {
  const dir = createTempDirectory({
    "pyproject.toml": `[project]
name = "pydantic-deep"
version = "9"
description = ""
dependencies = ["six"]
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[tool.flit.module]
name = "apps"`,
    "apps/__init__.py": "",
    "apps/cli/agent.py": agent,
  });
  const date = "GIT_COMMITTER_DATE=2024-06-01T00:00:00Z";
  runHostBash(`git init -q -b trial . && git add . && ${date} git commit -q -m one`, dir);
  stubEnv({
    XDG_CACHE_HOME: createTempDirectory(),
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `url.file://${dir}.insteadOf`,
    GIT_CONFIG_VALUE_0: "https://github.com/vstorm-co/pydantic-deepagents.git",
  });
  return readFileSync(join(dir, ".git/refs/heads/trial"), "utf8").trim();
}

/** An index of the wheels of `packages` that, like many mirrors, gives no upload times. */
async function startUndatedIndex(packages: string[]): Promise<string> {
  const dir = createTempDirectory();
  await execa("uv", ["tool", "run", "pip@25.2", "download", "-q", "-d", dir, ...packages]);
  const server = createServer(({ url }, response) => {
    const [, name] = url.split("/");
    if (name.endsWith(".whl")) return void response.end(readFileSync(join(dir, name)));
    const wheels = readdirSync(dir).filter((file) => file.startsWith(name.replace("-", "_")));
    response.setHeader("content-type", "text/html");
    response.end(wheels.map((file) => `<a href="/${file}">${file}</a>`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describeWithHarbor("an agent's packages", () => {
  test.each(PINNED_RELEASES)("are all pinned for release %s, whatever the extras", async (release) => {
    const flags = { browser: true, liteparse: true };
    const { packages, constraints } = pydanticDeep.getPythonRequirements(release, flags);
    const cwd = createTempDirectory({ "in.txt": packages.join("\n"), "pins.txt": constraints });
    const compile = "pip compile in.txt -c pins.txt --universal --python-version 3.11.5 --no-python-downloads";
    const args = `${compile} --only-binary :all: --no-header --no-annotate`.split(" ");
    const { stdout } = await execa("uv", args, { cwd });
    const listPins = (text: string) => text.match(/^\S+==\S+/gm);
    // Only Python older than 3.11.3 needs async-timeout.
    expect(listPins(stdout)).toEqual(listPins(constraints.replace(/^async-timeout==.*'3\.11\.3'$/m, "")));
    expect(constraints).not.toContain("/");
  });

  test("follow the constraints, and other constraints are another bundle", async () => {
    stubEnv({ XDG_CACHE_HOME: join(createTempDirectory(), "a cache") });
    for (const constraints of ["six==1.15.0", "six==1.16.0"]) {
      expect(await installPackages({ packages: ["six"], constraints })).toEqual([constraints]);
    }
  });

  test("are resolved as of a Git ref's commit date, or of UV_EXCLUDE_NEWER", async () => {
    const commit = createUpstreamRepository();
    expect(await installPackages(pydanticDeep.getPythonRequirements(commit, {}))).toContain("six==1.16.0");
    stubEnv({ UV_EXCLUDE_NEWER: "2025-01-01" });
    expect(await installPackages(pydanticDeep.getPythonRequirements(commit, {}))).toContain("six==1.17.0");
  });

  test("are the newest for a Git ref if the index gives no upload times", async () => {
    stubEnv({ UV_DEFAULT_INDEX: await startUndatedIndex(["six==1.17.0", "flit_core==3.12.0"]) });
    expect(await installPackages(pydanticDeep.getPythonRequirements(createUpstreamRepository(), {}))).toContain(
      "six==1.17.0",
    );
  });
});

describeWithHarbor("an agent that cannot be imported", () => {
  test("pauses the campaign before a proposal, and excludes no task", async () => {
    createUpstreamRepository("from six import FileStore");
    const { baseUrl } = await startMockServer(() => "ok");
    const cwd = createTempDirectory({ "edit.sh": '#!/bin/bash\ntouch "$(dirname "$0")/proposed"\n' });
    const { exitCode, stderr } = await runCli(
      [
        ...["--seed", "pydantic-deep", "--tasks-root", createTouchTasksRoot(), "--holdout", "0"],
        ...["--model", "scripted", "--base-url", baseUrl, "--strategy", "full"],
        ...["--iterations", "1", "--repeats", "1", "--proposer-command", join(cwd, "edit.sh")],
      ],
      { cwd, env: { OPENAI_API_KEY: TEST_API_KEY, PYDANTIC_DEEP_GIT_REF: "trial" } },
    );
    expect(exitCode, stderr).toBe(3);
    expect(stderr).toMatch(/cannot be imported as it was installed: .*'FileStore'/);
    expect(stderr).not.toContain("Set aside");
    expect(existsSync(join(cwd, "proposed"))).toBe(false);
  });

  test("is the task's fault when its image's Python lacks a module", async () => {
    const files = {
      "task.toml": "",
      "environment/Dockerfile": `FROM ${HARBOR_TEST_IMAGE}\nWORKDIR /app\nRUN rm -r /usr/lib/python3*/zoneinfo`,
    };
    await expect(runScriptedHarborEpisode(loadSeedFixture("pydantic-deep"), { files })).rejects.toMatchObject({
      source: "task",
      message: expect.stringContaining("No module named 'zoneinfo'"),
    });
  });

  const formatWrappedImport = (name: string) =>
    `try:\n  import ${name}\nexcept ImportError as error:\n  raise ImportError("no") from error`;
  test.each([
    ["nothing wrong", 0, { "agent.py": "" }],
    ["a name that a package dropped", 78, { "agent.py": "from b import c", "b.py": "" }],
    ["a package that is missing", 78, { "agent.py": formatWrappedImport("b") }],
    ["no agent at all", 78, {}],
    ["a missing standard module", 1, { "agent.py": formatWrappedImport("winreg") }],
    ["an extension that does not load", 1, { "agent.py": "import b", "b.so": "" }],
    ["an extension for another Python", 1, { "agent.py": "import b", "b.pypy311.so": "" }],
    ["any other error", 1, { "agent.py": "open('/nowhere')" }],
  ])("with %s, the check exits %i", async (_, expectedExitCode, files) => {
    const launcher = join(createTempDirectory({ "run.py": "import agent\nraise SystemExit(9)" }), "run.py");
    const args = ["-IS", resolveHarborPythonFile("check_imports.py"), launcher, createTempDirectory(files)];
    const { exitCode, stderr } = await execa("python3.13", args, { reject: false });
    expect(exitCode, stderr).toBe(expectedExitCode);
  });
});
