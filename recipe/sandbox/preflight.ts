import { tmpdir } from "node:os";
import { getErrorMessage } from "../util/errors.ts";
import { isProgramInstalled } from "./bubblewrap/launcher.ts";
import type { SandboxKind } from "./sandbox.ts";

const problemsByKind = new Map<SandboxKind, Promise<string[]>>();

/** Lists why this `kind` of sandbox cannot run on this machine, each with its fix. Cached per process. */
export function findSandboxProblems(kind: SandboxKind): Promise<string[]> {
  return problemsByKind.getOrInsertComputed(kind, kind === "docker" ? findDockerProblems : findBubblewrapProblems);
}

async function findBubblewrapProblems(): Promise<string[]> {
  if (process.platform !== "linux") return ["bubblewrap runs only on Linux: use --sandbox docker"];
  const { openBubblewrapSandbox } = await import("./bubblewrap/sandbox.ts");
  try {
    const spec = { mounts: [], workdir: "/", env: {}, network: false, scratchDir: tmpdir() };
    await (await openBubblewrapSandbox(spec)).close();
    return [];
  } catch (error) {
    return [explainBubblewrapFailure(getErrorMessage(error))];
  }
}

/** Maps bubblewrap's startup error to a message that includes the fix. */
export function explainBubblewrapFailure(failure: string): string {
  if (/bwrap: not found/.test(failure)) {
    return "bubblewrap is not installed: run `sudo apt-get install bubblewrap` (or dnf, pacman)";
  }
  if (/Unknown option/.test(failure)) {
    return `${failure}. Upgrade bubblewrap to 0.5 or newer, or use --sandbox docker`;
  }
  if (/uid map|RTM_NEWADDR|namespace|Operation not permitted|Permission denied/.test(failure)) {
    return [
      `${failure}. This system does not let bubblewrap create user namespaces.`,
      "On Ubuntu 24.04 and later, allow it with:",
      "  echo 'profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |" +
        " sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap",
      "Elsewhere: `sudo sysctl user.max_user_namespaces=15000 kernel.unprivileged_userns_clone=1`.",
      "Inside a container, start it with --privileged. Or use --sandbox docker.",
    ].join("\n");
  }
  return `${failure}. Fix that, or use --sandbox docker`;
}

async function findDockerProblems(): Promise<string[]> {
  if (!isProgramInstalled("docker")) return ["the docker command is not on PATH: install Docker"];
  const { getDockerClient } = await import("./docker/client.ts");
  try {
    await (await getDockerClient()).listContainers({ limit: 1, abortSignal: AbortSignal.timeout(10_000) });
    return [];
  } catch (error) {
    const failure = getErrorMessage(error);
    const fix = failure.includes("EACCES")
      ? "join the docker group (`sudo usermod -aG docker $USER`) and log in again"
      : "install and start Docker, or point DOCKER_HOST at an engine";
    return [`cannot connect to a Docker engine (${failure}): ${fix}`];
  }
}
