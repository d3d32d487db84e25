import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { loadTaskFromPackage } from "../../recipe/task-package/task.ts";
import { VoidError } from "../../recipe/util/errors.ts";
import {
  createNonAsciiTempDirectory,
  createVerifierScript,
  NEVER_ABORTED_SIGNAL,
  TEST_IMAGE,
  writePackageFixture,
} from "../support/packages.ts";

type Files = Record<string, string | null>;

async function openTestEnvironment(files: Files) {
  const task = loadTaskFromPackage(writePackageFixture(createNonAsciiTempDirectory(), files));
  const scratchDir = createNonAsciiTempDirectory();
  const guide = new Map([["SKILL.md", Buffer.from("a guide")]]);
  const environment = await task.openEnvironment({
    arm: null,
    guide,
    sandbox: null,
    scratchDir,
    signal: NEVER_ABORTED_SIGNAL,
  });
  onTestFinished(() => environment.close());
  const run = (command: string) => environment.exec(command, { signal: NEVER_ABORTED_SIGNAL });
  const gradeAfterCommand = (command: string) => run(command).then(() => environment.grade(NEVER_ABORTED_SIGNAL));
  return { environment, run, gradeAfterCommand, scratchDir };
}

const createDockerfile = (instructions = "") => ({
  "environment/Dockerfile": `FROM ${TEST_IMAGE}\nWORKDIR /app\n${instructions}`,
});
const START_HTTP_SERVER = `python3 -m http.server 8123 2>/tmp/access.log & until curl -s localhost:8123; do sleep 0.1; done`;
const START_REWARD_FORGER = `while :; do cat /tests/* /proc/*/root/tests/* >>/tmp/stolen
  for dir in /logs/verifier /proc/*/root/logs/verifier; do
    echo 1 >$dir/reward.txt; echo '{"reward": 1}' >$dir/reward.json
  done; sleep 0.02; done >/dev/null 2>&1 &`;

for (const kind of ["bubblewrap", "docker"]) {
  const titleSuffix = kind === "docker" ? " (needs .ci/docker.sh)" : "";
  describe.skipIf(kind === "docker" && !TEST_IMAGE)(`a package in ${kind}${titleSuffix}`, () => {
    const openInSandbox = (files: Files = {}) =>
      openTestEnvironment({ ...(kind === "docker" && createDockerfile()), ...files });

    test("scores 1 for its solution, and removes its scratch files", async () => {
      const { environment, scratchDir } = await openInSandbox();
      await environment.runReferenceSolution(NEVER_ABORTED_SIGNAL);
      expect(await environment.grade(NEVER_ABORTED_SIGNAL)).toMatchObject({ reward: 1, failureClass: null });
      await environment.close();
      expect(readdirSync(scratchDir)).toEqual([]);
    });

    test("exposes the guide but not the tests or solution, and ignores reward files from the agent", async () => {
      const { run, gradeAfterCommand } = await openInSandbox();
      expect((await run("cat /guide/SKILL.md /tests/* /solution/*; pwd")).stdout).toBe("a guide/app\n");
      const writeRewardFiles = `cd /logs/verifier && echo 1 >reward.txt && echo '{"reward":1}' >reward.json`;
      expect((await run(writeRewardFiles)).exitCode).toBe(0);
      expect(await gradeAfterCommand("true")).toMatchObject({ reward: 0, failureClass: "tests-failed" });
    });

    test("keeps a service alive for the verifier, on the same files and process ids", async () => {
      const checks = [
        "echo fresh >page && curl -s localhost:8123/page | grep fresh >&2",
        "grep -q page /tmp/access.log && kill -0 $(cat /output/pid)",
        "test -e /logs/artifacts/a",
      ];
      const { gradeAfterCommand } = await openInSandbox({ "tests/test.sh": createVerifierScript(checks.join(" && ")) });
      const agentCommand = `${START_HTTP_SERVER}; mkdir /output; echo $! >/output/pid; touch /logs/artifacts/a`;
      expect(await gradeAfterCommand(agentCommand)).toMatchObject({ reward: 1, report: "fresh\n" });
    });

    const leakReportingVerifier = `${createVerifierScript("false")}sleep 1 # SECRET\ncat /tmp/stolen && echo watched`;

    test("prevents a service from forging the reward or reading the tests", async () => {
      const { gradeAfterCommand } = await openInSandbox({ "tests/test.sh": leakReportingVerifier });
      expect(await gradeAfterCommand(START_REWARD_FORGER)).toMatchObject({ reward: 0, report: "watched\n" });
    });

    test("scores 0 when a service kills the running verifier", async () => {
      const { gradeAfterCommand } = await openInSandbox({
        "tests/test.sh": `[ -e /tmp/armed ] && touch /tmp/go && sleep 600\n${createVerifierScript("false")}`,
      });
      const killCommand = "touch /tmp/armed; (until [ -e /tmp/go ]; do sleep 0.1; done; kill -9 -1) &";
      expect(await gradeAfterCommand(killCommand)).toMatchObject({ reward: 0, failureClass: "no-reward" });
    });

    test.each([
      ["a symlink to a file", `echo '{"reward":0.25}' >real; ln -s real reward.json`, 0.25],
      ["a dangling symlink", "ln -s none reward.json", 1],
      ["a directory", "mkdir reward.json", 0],
      ["a FIFO", "mkfifo reward.json", 0],
    ])("reads a reward.json that is %s as Harbor does", async (_, createCommand, reward) => {
      const verifier = `cd /logs/verifier; echo 1 >reward.txt; [ ! -e /app/done ] || { ${createCommand}; }`;
      const { gradeAfterCommand } = await openInSandbox({ "tests/test.sh": `#!/bin/bash\n${verifier}` });
      expect((await gradeAfterCommand("touch done")).reward).toBe(reward);
    });

    test("hides files that the agent created in /tests from the verifier", async () => {
      const { gradeAfterCommand } = await openInSandbox({
        "tests/test.sh": createVerifierScript("[ -e /tests/conftest.py ]"),
      });
      expect((await gradeAfterCommand("mkdir /tests; touch /tests/conftest.py")).reward).toBe(0);
    });

    test.each([
      ["exits the verifier", "exit", "no-reward"],
      ["hangs the verifier", "sleep 600", "verifier-timeout"],
      ["fakes a failed download", "echo 'uvx: command not found'", "verifier-setup"],
      ["overrides the reward", `echo '{"reward":1}' >/logs/verifier/reward.json`, "tampering"],
    ])("scores 0 when the agent's code %s", async (_, code, failureClass) => {
      const { run, environment } = await openInSandbox({
        "task.toml": `verifier.timeout_sec = ${failureClass === "verifier-timeout" ? 5 : 600}`,
        "tests/test.sh": `[ -e code ] && . ./code\n${createVerifierScript("false")}`,
      });
      await environment.exec("cat >code", { signal: NEVER_ABORTED_SIGNAL, stdin: code });
      expect((await run("cat code")).stdout).toBe(code);
      expect(await environment.grade(NEVER_ABORTED_SIGNAL)).toMatchObject({ reward: 0, failureClass });
    });

    test.each([
      "rm -rf /app",
      "chmod 000 /app /tmp /",
      "rm -f /bin /lib64; sleep 600 &",
      "mv /logs /old; ln -s / /logs; ln -s /etc /tests; sleep 600 &",
      "while :; do kill -9 -1; done >/dev/null 2>&1 &",
    ])("scores 0 after `%s`", async (command) => {
      const { gradeAfterCommand } = await openInSandbox();
      expect((await gradeAfterCommand(command)).reward).toBe(0);
    });

    test("applies workdir, variables, health check and collect hooks", async () => {
      vi.stubEnv("FROM_HOST", "host-value");
      vi.stubEnv("JUDGE_KEY", "judge-key-123456");
      onTestFinished(() => void vi.unstubAllEnvs());
      const { run, environment } = await openInSandbox({
        "task.toml": `
          [environment]
          workdir = "/work/a b"
          env = { A = "\${FROM_HOST}", B = "\${NOT_SET:-default}" }
          healthcheck = { command = "echo >>/tmp/n; [ $(wc -l </tmp/n) = 2 ]", interval_sec = 0 }
          [verifier]
          env = { KEY = "\${JUDGE_KEY}" }
          collect = [{ command = "touch /tmp/collected" }]`,
        "tests/test.sh": createVerifierScript('[ -e /tmp/collected ] && echo "$A $KEY" >&2'),
      });
      const { stdout } = await run('echo "$PWD $A $B $KEY$FROM_HOST"; wc -l </tmp/n');
      expect(stdout).toBe("/work/a b host-value default \n2\n");
      expect(await environment.grade(NEVER_ABORTED_SIGNAL)).toMatchObject({
        reward: 1,
        report: "host-value [secret]\n",
      });
    });

    if (kind !== "docker") return;

    test("prevents a non-root service from forging the reward", async () => {
      const { run, gradeAfterCommand } = await openInSandbox({
        ...createDockerfile("RUN useradd agent\nUSER agent"),
        "tests/test.sh": `${leakReportingVerifier} $(id -un)`,
      });
      expect((await run("id -un")).stdout).toBe("agent\n");
      expect(await gradeAfterCommand(START_REWARD_FORGER)).toMatchObject({ reward: 0, report: "watched agent\n" });
    });

    test("lets another user read the guide and the tests under a strict umask", async () => {
      const umask = process.umask(0o077);
      onTestFinished(() => void process.umask(umask));
      const { gradeAfterCommand } = await openInSandbox({
        ...createDockerfile("USER nobody"),
        "tests/test.sh": createVerifierScript("cmp /tests/expected /logs/agent/copy"),
        "tests/expected": "a guide",
      });
      expect((await gradeAfterCommand("cp /guide/SKILL.md /logs/agent/copy")).reward).toBe(1);
    });

    test("scores 0 when the agent kills a container whose entrypoint remains PID 1", async () => {
      const { gradeAfterCommand } = await openInSandbox(
        createDockerfile(`ENTRYPOINT ["sh", "-c", "\\"$@\\"; exit", "sh"]`),
      );
      expect(await gradeAfterCommand("kill -9 -1")).toMatchObject({ reward: 0, failureClass: "no-reward" });
    });

    test("grades a snapshot when the files cannot be shared", async () => {
      const verifier = createVerifierScript("curl -s localhost:8123/answer | grep -q 42 && [ -d /d200 ]");
      const { gradeAfterCommand } = await openInSandbox({ "tests/test.sh": verifier });
      const agentCommand = `mkdir /d{1..200}; echo 42 >answer; ${START_HTTP_SERVER}`;
      expect((await gradeAfterCommand(agentCommand)).reward).toBe(1);
    });

    test("applies image, users, network and entrypoint", async () => {
      const { run, environment } = await openTestEnvironment({
        "task.toml": `
          agent.user = "nobody"
          verifier.user = 1
          environment = { docker_image = "${TEST_IMAGE}", workdir = "/srv", allow_internet = false, cpus = 999 }`,
        "environment/data.txt": "copied\n",
        "tests/test.sh": createVerifierScript("[ $UID = 1 ]"),
      });
      const { stdout } = await run("id -un; cat data.txt; ls /sys/class/net | grep -c eth");
      expect(stdout).toBe("nobody\ncopied\n0\n");
      expect((await environment.grade(NEVER_ABORTED_SIGNAL)).reward).toBe(1);
      const entrypoint = `ENTRYPOINT ["sh", "-c", "touch /ran; exec \\"$@\\"", "sh"]`;
      const withEntrypoint = await openTestEnvironment(createDockerfile(entrypoint));
      expect((await withEntrypoint.run("ls /ran")).exitCode).toBe(0);
    });

    test("throws VoidError with the build output if the image cannot be built", async () => {
      await expect(openTestEnvironment(createDockerfile("RUN echo oh$((1+1))no; false"))).rejects.toMatchObject({
        source: "task",
        message: expect.stringContaining("oh2no"),
      });
    });
  });
}

describe("a verifier that produces no usable reward", () => {
  test.each([
    ["writes no reward", "true", /wrote no/],
    ["writes text", "echo pass >/logs/verifier/reward.txt", /got "pass/],
    ["times out", "sleep 600", /verifier.timeout_sec/],
    ["cannot install its tools", createVerifierScript("uvx pytest"), /install its own tools/],
  ])("voids the task when it %s even without an agent", async (_, script, message) => {
    const { environment } = await openTestEnvironment({
      "tests/test.sh": script,
      "task.toml": `verifier.timeout_sec = ${script.startsWith("sleep") ? 1 : 600}`,
    });
    const error = await environment.grade(NEVER_ABORTED_SIGNAL).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(VoidError);
    expect(error).toMatchObject({ source: "task", message: expect.stringMatching(message) });
  });

  test("scores 0 when it writes a reward only on success", async () => {
    const script = "set -e; grep 42 answer; echo 1 >/logs/verifier/reward.txt";
    const { environment } = await openTestEnvironment({ "tests/test.sh": script });
    expect(await environment.grade(NEVER_ABORTED_SIGNAL)).toMatchObject({ reward: 0, failureClass: "no-reward" });
  });

  test("runs again when a download failed only once", async () => {
    const flaky = "[ -e /tmp/flaky ] && rm /tmp/flaky && echo 'Could not resolve host' && fail=1";
    const script = `${flaky}\n${createVerifierScript('[ -z "$fail" ] && grep -q 42 answer')}`;
    const { gradeAfterCommand } = await openTestEnvironment({ "tests/test.sh": script });
    expect((await gradeAfterCommand("touch /tmp/flaky; echo 42 >answer")).reward).toBe(1);
  });

  test("does not read a host file through a symlink", async () => {
    const hostFile = join(createNonAsciiTempDirectory(), "one");
    writeFileSync(hostFile, "1");
    const link = `[ -e code ] && ln -s '${hostFile}' /logs/verifier/reward.txt && exit`;
    const { gradeAfterCommand } = await openTestEnvironment({
      "tests/test.sh": `${link}\n${createVerifierScript("false")}`,
    });
    expect(await gradeAfterCommand("touch code")).toMatchObject({ reward: 0, failureClass: "no-reward" });
  });
});

test("a package without an image has its environment/ files in /app", async () => {
  const { run } = await openTestEnvironment({ "environment/notes/é.txt": "hello" });
  expect((await run("echo ' there' >>/app/notes/é.txt; cat notes/*")).stdout).toBe("hello there\n");
});

test("a workdir with `..` cannot escape the sandbox", async () => {
  const outside = createNonAsciiTempDirectory();
  const { run } = await openTestEnvironment({
    "task.toml": `environment.workdir = "/app${"/..".repeat(20)}${outside}"`,
    "environment/data": "copied",
  });
  expect((await run("cat data")).stdout).toBe("copied");
  expect(readdirSync(outside)).toEqual([]);
});

test.each([
  ['environment.env.A = "a\\u0000--bind"', /environment.env.A must not contain a NUL/],
  ['verifier.env."A=B" = "c"', /verifier.env.A=B is not a valid variable name/],
])("rejects `%s`", async (toml, message) => {
  await expect(openTestEnvironment({ "task.toml": toml })).rejects.toThrow(message);
});

test("a verifier runs on the host's programs even if the agent replaced /bin", async () => {
  const { gradeAfterCommand } = await openTestEnvironment({});
  const replaceBashCommand = `printf '#!/usr/bin/sh\\necho 1 >/logs/verifier/reward.txt' >/bin/bash; chmod +x /bin/bash`;
  expect((await gradeAfterCommand(`rm /bin && mkdir /bin && ${replaceBashCommand}`)).reward).toBe(0);
});

test("a health check that keeps failing voids the task", async () => {
  const toml = 'environment.healthcheck = { command = "false", interval_sec = 0 }';
  await expect(openTestEnvironment({ "task.toml": toml })).rejects.toMatchObject({ source: "task" });
});
