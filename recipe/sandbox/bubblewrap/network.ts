import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { text } from "node:stream/consumers";
import { VoidError } from "../../util/errors.ts";
import { getSandboxLauncherEnv, isProgramInstalled } from "./launcher.ts";

/** Whether slirp4netns can give a sandbox outbound access without sharing the host's network namespace. */
export function isSlirp4netnsAvailable(): boolean {
  return existsSync("/dev/net/tun") && isProgramInstalled("slirp4netns");
}

/**
 * Gives the sandbox of process `pid` outbound network access, except to the host's loopback. Returns a
 * function that stops the helper, which also exits with the driver.
 */
export function startSlirp4netns(pid: number): Promise<() => void> {
  const flags = ["--configure", "--mtu=65520", "--disable-host-loopback"];
  const helper = spawn("slirp4netns", [...flags, "--exit-fd=0", "--ready-fd=3", `${pid}`, "tap0"], {
    stdio: ["pipe", "ignore", "pipe", "pipe"],
    env: getSandboxLauncherEnv(),
    detached: true,
  });
  return new Promise((resolve, reject) => {
    const rejectWithSandboxError = (cause: unknown) => reject(new VoidError("sandbox", `slirp4netns: ${cause}`));
    helper.once("error", rejectWithSandboxError);
    helper.stdio[3]?.once("data", () => resolve(() => helper.kill("SIGKILL")));
    if (helper.stderr) text(helper.stderr).then(rejectWithSandboxError, rejectWithSandboxError);
  });
}
