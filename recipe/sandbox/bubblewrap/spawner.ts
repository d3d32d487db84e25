import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { resolvePackagePath } from "../../util/package-path.ts";
import { getExecuteOnlyBashFd, getPidMaxDirectoryFd, getSandboxLauncherEnv } from "./launcher.ts";

export interface BubblewrapLaunchRequest {
  /** Bubblewrap reads these from a pipe, so that `ps` does not show the values of variables. */
  options: string[];
  /** The command to run inside. Its words must contain no shell metacharacters. */
  command: string[];
  /** The process whose namespaces to join. Bubblewrap gets its PID namespace as descriptor 6. */
  joinPid: number | undefined;
}

export interface BubblewrapProcess {
  pid: number;
  input: Socket;
  /** The command's output, mixed with bubblewrap's errors and JSON status lines. */
  output: Socket;
}

const runExclusive = pLimit(1);
let spawner: SpawnerClient | undefined;

export function launchBubblewrap(request: BubblewrapLaunchRequest): Promise<BubblewrapProcess> {
  return runExclusive(async () => {
    if (!spawner?.isAlive) {
      spawner = new SpawnerClient();
      await spawner.readReplyLine();
    }
    return spawner.requestBubblewrapLaunch(request);
  });
}

/** The driver's side of spawner.sh. It keeps the event loop alive only while a reply is pending. */
class SpawnerClient {
  isAlive = true;
  readonly #child: ChildProcess;
  readonly #lines: AsyncIterator<string>;
  #errorMessage = "the sandbox spawner process exited";

  constructor() {
    const initDescriptors = [null, null, getExecuteOnlyBashFd(), null, getPidMaxDirectoryFd()];
    this.#child = spawn("bash", [resolvePackagePath("recipe/sandbox/bubblewrap/spawner.sh")], {
      stdio: ["pipe", "pipe", "ignore", ...initDescriptors.map((fd) => fd ?? "ignore")],
      env: getSandboxLauncherEnv(),
      cwd: "/",
      // Only the driver should receive Ctrl-C from the terminal. It then closes its sandboxes.
      detached: true,
    })
      .once("exit", () => {
        this.isAlive = false;
      })
      .once("error", (error) => {
        this.isAlive = false;
        this.#errorMessage = error.message;
      });
    this.#child.unref();
    (this.#child.stdin as Socket).on("error", () => {}).unref();
    this.#lines = createInterface(this.#child.stdout as Socket)[Symbol.asyncIterator]();
  }

  async requestBubblewrapLaunch({
    options,
    command,
    joinPid = 0,
  }: BubblewrapLaunchRequest): Promise<BubblewrapProcess> {
    if (options.some((option) => option.includes("\0"))) throw new Error("an option contains a NUL byte");
    using cleanupOnError = new DisposableStack();
    const openSpawnerPipe = (fd: number, mode: number) =>
      cleanupOnError.adopt(openSync(`/proc/${this.#child.pid}/fd/${fd}`, mode | constants.O_NONBLOCK), closeSync);
    const inputFd = openSpawnerPipe(10, constants.O_WRONLY);
    const outputFd = openSpawnerPipe(11, constants.O_RDONLY);
    const optionsFd = openSpawnerPipe(12, constants.O_WRONLY);
    this.#child.stdin?.write(`${joinPid} ${command.join(" ")}\n`);
    const pid = Number(await this.readReplyLine());
    // The sockets own the descriptors from here on.
    cleanupOnError.move();
    createPipeSocket(optionsFd, "write").end(options.map((option) => `${option}\0`).join(""));
    return { pid, input: createPipeSocket(inputFd, "write"), output: createPipeSocket(outputFd, "read") };
  }

  async readReplyLine(): Promise<string> {
    const stdout = this.#child.stdout as Socket;
    stdout.ref();
    const line = await this.#lines.next().catch(() => null);
    stdout.unref();
    if (line?.value) return line.value;
    this.isAlive = false;
    throw new Error(this.#errorMessage);
  }
}

function createPipeSocket(fd: number, mode: "read" | "write"): Socket {
  return new Socket({ fd, readable: mode === "read", writable: mode === "write" }).on("error", () => {});
}
