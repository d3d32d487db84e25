import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { constants } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { getPidMaxDirectoryFd } from "../../../recipe/sandbox/bubblewrap/launcher.ts";
import { hideDirectoriesFromSandboxes } from "../../../recipe/sandbox/bubblewrap/mounts.ts";
import { isSlirp4netnsAvailable } from "../../../recipe/sandbox/bubblewrap/network.ts";
import { openBubblewrapSandbox } from "../../../recipe/sandbox/bubblewrap/sandbox.ts";
import { VoidError } from "../../../recipe/util/errors.ts";
import { resolvePackagePath } from "../../../recipe/util/package-path.ts";
import { readProcessStatus } from "../../../recipe/util/procfs.ts";
import { createNonAsciiTempDirectory, NEVER_ABORTED_SIGNAL } from "../../support/packages.ts";

import { createCommandRunner, createSandboxSpec, openTestSandbox, waitUntilPasses } from "../../support/sandboxes.ts";

const isRoot = process.getuid?.() === 0;

/** Lists the signals in the mask `field` of a /proc/PID/status. */
function parseSignalMask(status: string, field: "SigCgt" | "SigIgn"): string[] {
  const mask = BigInt(`0x${status.match(`${field}:\\s+(\\w+)`)?.[1]}`);
  return Object.entries(constants.signals)
    .filter(([, number]) => (mask >> BigInt(number - 1)) & 1n)
    .map(([name]) => name);
}

describe("bubblewrap sandbox", () => {
  test("exposes the host's programs and no user data", async () => {
    const run = await openTestSandbox("bubblewrap");
    const hidden = [resolvePackagePath(), "/etc/shadow", "/etc/ssh", "/home", "/opt", "/var", "/sys"];
    expect((await run(`ls -d ${hidden.join(" ")}; ls -A ~; git --version`)).stdout).toMatch(/^git/);
    // /dev/null already has this mode, so a failure of the protection changes nothing.
    expect((await run("chmod 666 /dev/null")).exitCode).toBe(1);
  });

  test.runIf(isRoot)("hides private directories inside a system directory (needs root)", async () => {
    const [visibleDir, hidden] = [1, 2].map(() => createNonAsciiTempDirectory("/usr/local/share"));
    for (const dir of [visibleDir, hidden]) writeFileSync(join(dir, "file"), dir);
    hideDirectoriesFromSandboxes([hidden]);
    const run = await openTestSandbox("bubblewrap");
    expect((await run(`cat '${visibleDir}/file' '${hidden}/file'`)).stdout).toBe(visibleDir);
  });

  test("prevents commands from inspecting the init process", async () => {
    const run = await openTestSandbox("bubblewrap");
    expect((await run("readlink /proc/self/cwd /proc/1/cwd")).stdout).toBe("/tmp\n");
  });

  test.runIf(!isRoot || getPidMaxDirectoryFd())(
    "sets a kernel limit on processes (as root, needs Linux 6.14)",
    async () => {
      const run = await openTestSandbox("bubblewrap", { resources: { maxProcesses: 100 } });
      const limitCommand = isRoot ? "cat /proc/sys/kernel/pid_max" : "ulimit -u";
      expect((await run(limitCommand)).stdout).toBe(isRoot ? "501\n" : "200\n");
    },
  );

  test("throws VoidError when killed from outside", async () => {
    const sandbox = await openBubblewrapSandbox(createSandboxSpec());
    const running = createCommandRunner(sandbox)("sleep 600");
    setTimeout(() => process.kill(sandbox.pid, "SIGKILL"), 200);
    await expect(running).rejects.toBeInstanceOf(VoidError);
  });

  test("returns correct results while a service keeps signalling the init process", async () => {
    const sandbox = await openBubblewrapSandbox(createSandboxSpec());
    const run = createCommandRunner(sandbox);
    await run("while :; do for s in INT CHLD TERM HUP CONT; do kill -$s 1; done; done &");
    for (let index = 0; index < 30; index++) {
      const result = await run("cat", { stdin: `${index}`, timeoutSec: 30 });
      expect(result).toEqual({ stdout: `${index}`, stderr: "", exitCode: 0, timedOut: false });
      expect(await sandbox.hasBackgroundProcesses()).toBe(true);
    }
    // Any other handler can corrupt bash's heap in `wait`, but too rarely for this loop to detect.
    const status = readFileSync(`/proc/${sandbox.pid}/status`, "utf8");
    expect(parseSignalMask(status, "SigCgt")).toEqual(["SIGCHLD"]);
  });

  test("lets SIGINT interrupt a command, although the init process ignores it", async () => {
    const run = await openTestSandbox("bubblewrap");
    expect(parseSignalMask((await run("cat /proc/self/status")).stdout, "SigIgn")).toEqual([]);
    const result = await run("echo before; kill -INT 0; echo after");
    expect(result).toMatchObject({ stdout: "before\n", exitCode: 130 });
  });

  test("restarts the spawner after it was killed", async () => {
    const getParentPid = (pid: number) => readProcessStatus("/proc", pid)?.parentPid ?? Number.NaN;
    const sandbox = await openBubblewrapSandbox(createSandboxSpec());
    const running = createCommandRunner(sandbox)("sleep 600");
    const spawner = getParentPid(getParentPid(sandbox.pid));
    expect(getParentPid(spawner)).toBe(process.pid);
    process.kill(spawner, "SIGKILL");
    await expect(running).rejects.toBeInstanceOf(VoidError);
    await waitUntilPasses(() => expect(readProcessStatus("/proc", spawner)).toBeNull());
    expect((await (await openTestSandbox("bubblewrap"))("echo fine")).stdout).toBe("fine\n");
  });

  test("leaks no file descriptor in the driver", async () => {
    const openAndCloseSandbox = async () => {
      const sandbox = await openBubblewrapSandbox(createSandboxSpec());
      for (const command of ["true", "sleep 0.1", "sleep 600 &"]) {
        await sandbox.exec(command, { signal: NEVER_ABORTED_SIGNAL });
      }
      await sandbox.close();
    };
    await openAndCloseSandbox();
    const countOpenDescriptors = () => readdirSync("/proc/self/fd").length;
    const initialCount = countOpenDescriptors();
    for (let index = 0; index < 3; index++) await openAndCloseSandbox();
    await waitUntilPasses(() => expect(countOpenDescriptors()).toBeLessThanOrEqual(initialCount));
  });

  test.runIf(isSlirp4netnsAvailable())(
    "has a default route only with a network, and never reaches the host's loopback (needs slirp4netns)",
    async () => {
      const server = createServer((_, response) => response.end("hello")).listen(0, "127.0.0.1");
      onTestFinished(() => void server.close());
      await once(server, "listening");
      const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
      expect(await (await fetch(url)).text()).toBe("hello");
      for (const network of [false, true]) {
        const run = await openTestSandbox("bubblewrap", { network });
        expect((await run(`curl -sm 10 ${url}`)).exitCode).toBe(7);
        const routes = (await run("cat /proc/net/route")).stdout;
        expect(/^\S+\t00000000\t/m.test(routes)).toBe(network);
      }
    },
  );
});
