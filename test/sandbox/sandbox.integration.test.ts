import { randomInt } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { execa } from "execa";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { findSandboxProblems } from "../../recipe/sandbox/preflight.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createNonAsciiTempDirectory, TEST_IMAGE } from "../support/packages.ts";

import { openTestSandbox, waitUntilPasses } from "../support/sandboxes.ts";

const MIB = 1024 ** 2;

function spawnDriver(kind: string, scratchDir: string, command: string) {
  const script = resolvePackagePath("test/support/sandbox-driver.mjs");
  const args = [script, kind, scratchDir, command, TEST_IMAGE ?? ""];
  return execa(process.execPath, args, { reject: false });
}

for (const kind of ["bubblewrap", "docker"] as const) {
  const titleSuffix = kind === "docker" ? " (needs .ci/docker.sh)" : "";
  describe.skipIf(kind === "docker" && !TEST_IMAGE)(`${kind}${titleSuffix}`, () => {
    test("passes the preflight check on this machine", async () => {
      expect(await findSandboxProblems(kind)).toEqual([]);
    });

    test("passes stdin, cwd and env to a command, and none of the driver's variables", async () => {
      vi.stubEnv("OPENAI_API_KEY", "sk-the-drivers-own");
      onTestFinished(() => void vi.unstubAllEnvs());
      const run = await openTestSandbox(kind, { env: { A: "a b" } });
      const stdin = `é\\n\0'"${"x".repeat(200_000)}\n\n`;
      expect((await run("cat", { stdin })).stdout).toBe(stdin);
      const command = 'echo "$A $B $PWD"; echo oops >/dev/stderr; exit 3';
      expect(await run(command, { env: { B: "'$x" }, cwd: "/usr" })).toEqual({
        stdout: "a b '$x /usr\n",
        stderr: "oops\n",
        exitCode: 3,
        timedOut: false,
      });
      expect((await run("cat /proc/*/environ")).stdout).not.toContain("drivers-own");
      expect((await run(`: ${"y".repeat(300_000)}; pkill -f yyyy; echo alive`)).stdout).toBe("alive\n");
      const concurrentResults = await Promise.all([1, 2, 3, 4].map((n) => run(`sleep 0.$((5-${n})); echo ${n}`)));
      expect(concurrentResults.map((result) => result.stdout).join("")).toBe("1\n2\n3\n4\n");
    });

    test("returns while a background child has stdout open, and lets the child keep writing", async () => {
      const run = await openTestSandbox(kind);
      const backgroundWriter = "(for i in {1..60}; do printf %9999s; sleep 0.1; done; touch done; sleep 600) &";
      expect((await run(`echo started >&2; ${backgroundWriter}`)).stderr).toBe("started\n");
      const result = await run("until [ -e done ]; do sleep 0.1; done", { timeoutSec: 60 });
      expect(result).toMatchObject({ stdout: "", exitCode: 0 });
    });

    test("returns while a background child has unread stdin open", async () => {
      const run = await openTestSandbox(kind);
      const result = await run("sleep 600 <&0 &", { stdin: "x".repeat(500_000), timeoutSec: 30 });
      expect(result).toMatchObject({ exitCode: 0, timedOut: false });
    });

    test("keeps a tmux session between commands, and Ctrl-C works in it", async () => {
      const run = await openTestSandbox(kind);
      await run("tmux new -d 'sleep 600'; until pgrep -x sleep; do sleep 0.1; done");
      const interruptCommand = "tmux send C-c && while pgrep -x sleep; do sleep 0.1; done";
      expect((await run(interruptCommand, { timeoutSec: 30 })).exitCode).toBe(0);
    });

    test("kills a command and its children at the timeout, but not an earlier background process", async () => {
      const run = await openTestSandbox(kind);
      await run("sleep 601 &");
      const result = await run("echo so far; timeout 700 sleep 602 & sleep 603", { timeoutSec: 2 });
      expect(result).toMatchObject({ stdout: "so far\n", exitCode: 124, timedOut: true });
      await waitUntilPasses(async () => expect((await run("pgrep -ax sleep")).stdout).toMatch(/^\d+ sleep 601\n$/));
      const aborted = run("sleep 600", { signal: AbortSignal.timeout(200) });
      await expect(aborted).rejects.toMatchObject({ name: "TimeoutError" });
    });

    test("keeps the head and tail of endless or binary output", async () => {
      const run = await openTestSandbox(kind);
      const limits = { maxOutputBytes: 12, timeoutSec: 2 };
      const { stdout } = await run("seq 1000000", { maxOutputBytes: 16 });
      expect(stdout).toBe("1\n2\n3\n4\n\n[... 6888880 bytes omitted ...]\n1000000\n");
      const endless = await run("yes >&2 & cat /dev/urandom", limits);
      expect(endless.timedOut).toBe(true);
      expect(endless.stdout.length + endless.stderr.length).toBeLessThan(120);
    });

    test("still runs commands after a destructive one", async () => {
      const run = await openTestSandbox(kind, { workdir: "/tmp/work" });
      const commands = ["read x", "git init -q; git commit --allow-empty", "kill -9 -1", "kill -9 0 1"];
      for (const command of [...commands, "pkill bash", "kill -STOP $$", "chmod 000 .", "rm -rf /tmp/work"]) {
        await run(`mkdir -p /tmp/work; cd /tmp/work; ${command}`, { timeoutSec: 2 });
        expect((await run("echo fine")).stdout, command).toBe("fine\n");
      }
    });

    test("enforces the process and memory limits", async () => {
      const run = await openTestSandbox(kind, { resources: { maxProcesses: 20, memoryBytes: 200 * MIB } });
      const allocationResult = await run("python3 -c 'import time; x = b\"x\" * 2**29; time.sleep(600)'");
      expect(allocationResult.exitCode).toBe(137);
      const forkCommand = "perl -e 'for (1..150) { $p = fork // exit 9; $p or sleep 600 } sleep 600'";
      expect([9, 137]).toContain((await run(forkCommand, { timeoutSec: 60 })).exitCode);
    });

    test("enforces the file size limit, and the disk limit until files are deleted", async () => {
      const run = await openTestSandbox(kind, { resources: { diskBytes: 20 * MIB } });
      expect((await run("yes >huge; stat -c %s huge")).stdout).toBe(`${10 * MIB}\n`);
      const writeManyFiles = "for i in {1..600}; do head -c 5M huge >$i; sleep 0.1; done";
      expect(await run(writeManyFiles)).toMatchObject({
        exitCode: 137,
        stderr: expect.stringContaining("more than 20 MiB of disk"),
      });
      expect((await run("echo x >more")).stderr).toContain("disk is full");
      await run("rm -f /tmp/*");
      expect((await run("echo x >more; cat more")).stdout).toBe("x\n");
    });

    test("cannot make a read-only mount writable", async () => {
      const source = createNonAsciiTempDirectory();
      const run = await openTestSandbox(kind, { mounts: [{ source, target: "/data", writable: false }] });
      const { stdout } = await run("mount -o remount,rw /data; touch /data/x; grep CapEff /proc/self/status");
      expect(stdout).toMatch(/\s0{16}\n/);
      expect(readdirSync(source)).toEqual([]);
    });

    test("exits when its driver is killed", async () => {
      const service = `sleep ${randomInt(1e6, 1e7)}`;
      const child = spawnDriver(kind, createNonAsciiTempDirectory(), `setsid ${service} &`);
      await once(child.stdout, "data");
      const findServicePids = async () => (await execa("pgrep", ["-fx", service], { reject: false })).stdout;
      await waitUntilPasses(async () => expect(await findServicePids()).not.toBe(""));
      child.kill("SIGKILL");
      await waitUntilPasses(async () => expect(await findServicePids()).toBe(""));
    });
  });
}
