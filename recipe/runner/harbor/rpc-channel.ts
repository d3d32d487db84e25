import { createInterface } from "node:readline";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { z } from "zod";
import { SETUP_COMMAND_TIMEOUT_SEC } from "../../task/environment.ts";
import { VoidError } from "../../util/errors.ts";
import { tryParseJson } from "../../util/json.ts";
import { trialSummarySchema } from "./result.ts";

const messageSchema = z.discriminatedUnion("kind", [
  /** `exitCode` is null when the backend itself raised an exception, which `output` then holds. */
  z.object({ kind: z.literal("response"), id: z.int(), output: z.string(), exitCode: z.int().nullable() }),
  z.object({ kind: z.literal("setup") }),
  z.object({ kind: z.literal("run"), instruction: z.string(), timeoutSec: z.number().nullish() }),
  z.object({ kind: z.literal("stop") }),
  z.object({ kind: z.literal("error"), reason: z.string() }),
  trialSummarySchema.extend({ kind: z.literal("result") }),
]);

type RpcMessage = z.infer<typeof messageSchema>;
export type RpcEvent = Exclude<RpcMessage, { kind: "response" }>;
export type RpcResponse = Pick<Extract<RpcMessage, { kind: "response" }>, "output" | "exitCode">;

/** The peer of harbor/python/lorimer_bridge.py: sends calls to Harbor's environment, and receives the trial's events. */
export class HarborRpcChannel {
  readonly #output: Writable;
  readonly #pendingCalls = new Map<number, PromiseWithResolvers<RpcResponse>>();
  readonly #events = new PassThrough({ objectMode: true });
  readonly #eventIterator = this.#events[Symbol.asyncIterator]();
  #lastCallId = 0;
  #closedError: VoidError | undefined;

  constructor(input: Readable, output: Writable) {
    this.#output = output.on("error", () => {});
    createInterface(input)
      .on("line", (line) => this.#dispatchRpcMessage(line))
      .on("close", () => {
        this.#closedError = new VoidError("sandbox", "Harbor's process has exited");
        for (const { reject } of this.#pendingCalls.values()) reject(this.#closedError);
        this.#events.end();
      });
  }

  /** Returns undefined once the bridge has exited. */
  async receiveTrialEvent(): Promise<RpcEvent | undefined> {
    return (await this.#eventIterator.next()).value;
  }

  sendRpcMessage(message: object): void {
    this.#output.write(`${JSON.stringify(message)}\n`);
  }

  /**
   * `command` is visible in the host's process list, so it must hold no secret. The timeout is on
   * by default because the agent may have replaced the container's programs.
   */
  exec(command: string, { asRoot = false, hasTimeout = true } = {}): Promise<RpcResponse> {
    return this.#sendRpcRequest({
      kind: "exec",
      command,
      asRoot,
      timeoutSec: hasTimeout ? SETUP_COMMAND_TIMEOUT_SEC : null,
    });
  }

  uploadFile(source: string, target: string): Promise<RpcResponse> {
    return this.#sendRpcRequest({ kind: "upload", source, target });
  }

  writeFile(target: string, content: string | Buffer): Promise<RpcResponse> {
    return this.#sendRpcRequest({ kind: "write", target, content: Buffer.from(content).toString("base64") });
  }

  async #sendRpcRequest(call: object): Promise<RpcResponse> {
    if (this.#closedError) throw this.#closedError;
    const id = ++this.#lastCallId;
    this.sendRpcMessage({ ...call, id });
    return this.#pendingCalls.getOrInsert(id, Promise.withResolvers()).promise;
  }

  #dispatchRpcMessage(line: string): void {
    const { data } = messageSchema.safeParse(tryParseJson(line));
    if (data?.kind === "response") {
      this.#pendingCalls.get(data.id)?.resolve(data);
      this.#pendingCalls.delete(data.id);
    } else {
      this.#events.write(data ?? { kind: "error", reason: `invalid message from the bridge: ${line.slice(0, 200)}` });
    }
  }
}
