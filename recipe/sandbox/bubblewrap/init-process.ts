import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { escapeForPrintf } from "../command-script.ts";
import { SIGKILL_EXIT_CODE } from "../sandbox.ts";
import { getExecuteOnlyBashFd, getPidMaxDirectoryFd } from "./launcher.ts";
import { GUEST_FILES_MOUNT_PATH } from "./mounts.ts";
import { type BubblewrapLaunchRequest, type BubblewrapProcess, launchBubblewrap } from "./spawner.ts";

/** Counted in one-second ticks, so that time in which the driver was suspended does not count. */
const REPLY_TIMEOUT_SEC = 60;
const STATUS_LINE_PATTERN = /^\{ "(child-pid|exit-code)": (\d+)/;

/** The driver's side of the protocol that guest/init.sh describes. */
export class InitProcessClient {
  /** In the host's PID namespace. */
  pid = 0;
  isAlive = true;
  readonly #bubblewrap: BubblewrapProcess;
  /** Resolves when every process in the sandbox has exited. */
  readonly #exitCode: Promise<number>;
  readonly #unreadLines: string[] = [];
  readonly #runExclusive = pLimit(1);
  #onChange = () => {};
  #isStopRequested = false;

  /** Runs init.sh with `initArguments`. Throws bubblewrap's error output if the sandbox does not start. */
  static async start(request: Omit<BubblewrapLaunchRequest, "command">, initArguments: number[]) {
    const shell = getExecuteOnlyBashFd() === null ? "bash" : "/proc/self/fd/5";
    const command = [shell, `${GUEST_FILES_MOUNT_PATH}/init.sh`, ...initArguments.map(String)];
    if (request.joinPid === undefined && getPidMaxDirectoryFd() !== null) command.push("set-pid-max");
    const client = new InitProcessClient(await launchBubblewrap({ ...request, command }));
    const errorLines: string[] = [];
    while (true) {
      const line = await client.#readReplyLine();
      if (line === "ready") return client;
      if (line === null) throw new Error(errorLines.join("\n") || "it exited without an error message");
      errorLines.push(line);
    }
  }

  constructor(bubblewrap: BubblewrapProcess) {
    this.#bubblewrap = bubblewrap;
    const { input, output } = bubblewrap;
    this.#exitCode = new Promise<number>((resolve) => {
      output.once("close", () => resolve(SIGKILL_EXIT_CODE));
      createInterface(output)
        .on("error", () => {})
        .on("line", (line) => {
          const [, key, value] = line.match(STATUS_LINE_PATTERN) ?? [];
          if (key === "exit-code") resolve(Number(value));
          else if (key) this.pid ||= Number(value);
          else this.#unreadLines.push(line);
          this.#onChange();
        });
    }).finally(() => {
      this.isAlive = false;
      input.destroy();
      output.destroy();
      this.#onChange();
    });
  }

  /** Returns the command's process group id, or null if it did not start. Calls must not overlap. */
  async startSandboxCommand(script: string, input: string): Promise<number | null> {
    const payloads = [script, input].map(escapeForPrintf);
    const header = `run ${payloads.map((payload) => payload.length).join(" ")}\n`;
    this.#writeRequestIfAlive(Buffer.concat([Buffer.from(header), ...payloads]));
    return Number(await this.#readReplyLine()) || null;
  }

  /** No command may be running. Returns null if the sandbox has exited. */
  async hasBackgroundProcesses(): Promise<boolean | null> {
    this.#writeRequestIfAlive("status\n");
    const reply = await this.#readReplyLine();
    return reply === null ? null : reply !== "idle";
  }

  /** `pids` are in the sandbox's PID namespace. A negative value is a process group. */
  killProcesses(pids: number[]): void {
    this.#writeRequestIfAlive(`kill ${pids.join(" ")}\n`);
  }

  /** No process inside can kill PID 1, so a SIGKILL that `stop` did not send came from outside. */
  async wasKilledExternally(): Promise<boolean> {
    this.#writeRequestIfAlive("ping\n");
    if (this.isAlive && (await this.#readReplyLine())) return false;
    return (await this.#exitCode) === SIGKILL_EXIT_CODE && !this.#isStopRequested;
  }

  async stop(): Promise<void> {
    this.#isStopRequested = true;
    this.#killInitProcess();
    await this.#exitCode;
  }

  #writeRequestIfAlive(request: string | Buffer): void {
    if (this.isAlive) this.#bubblewrap.input.write(request);
  }

  #killInitProcess(): void {
    try {
      // Kill bubblewrap's child: bubblewrap reports its exit, which waits for the whole PID namespace.
      if (this.isAlive) process.kill(this.pid || this.#bubblewrap.pid, "SIGKILL");
    } catch {
      // The process has already exited.
    }
  }

  /** Callers receive lines in call order. Returns null once the sandbox has exited. */
  #readReplyLine(): Promise<string | null> {
    return this.#runExclusive(async () => {
      let elapsedSec = 0;
      using _timer = setInterval(() => ++elapsedSec >= REPLY_TIMEOUT_SEC && this.#killInitProcess(), 1000);
      while (this.isAlive && this.#unreadLines.length === 0) {
        await new Promise<void>((resolve) => {
          this.#onChange = resolve;
        });
      }
      return this.#unreadLines.shift() ?? null;
    });
  }
}
