// This code runs inside QuickJS, which supports ES2023. Each function is sent there as source text, so it must not
// reference anything outside its own body. It is not a security boundary: the host validates every request.

import type { HarnessContext } from "../../../episode/context.ts";
import type {
  GuestEvent,
  HarnessContextData,
  HarnessContextMethod,
  HostCallResult,
  HostFunctionInvoker,
} from "./protocol.ts";

/** Installs the globals, and returns the handler to which the host passes each `GuestEvent` as JSON. */
export function initializeGuest(
  sendToHost: (target: string, json: string) => string,
  installGlobals: (callHost: HostFunctionInvoker) => void,
): (json: string, module?: unknown) => void {
  const { parse, stringify } = JSON;
  const callHost: HostFunctionInvoker = (name, ...args) => {
    const [error, value] = parse(sendToHost(name, stringify(args)));
    if (error) throw new TypeError(error);
    return value;
  };
  const callResolvers = new Map<number, (result: HostCallResult) => void>();
  const timerCallbacks = new Map<number, () => void>();
  let lastId = 0;

  const callContextMethod = async <T>(method: HarnessContextMethod, request: unknown): Promise<T> => {
    // Created before the `await`, so that its stack includes the caller.
    const error = new Error();
    const id = ++lastId;
    sendToHost(`${method} ${id}`, stringify(request ?? null));
    const result = await new Promise<HostCallResult>((resolve) => callResolvers.set(id, resolve));
    callResolvers.delete(id);
    if ("error" in result) throw Object.assign(error, result.error);
    return result.value as T;
  };

  const reportCrash = (error: unknown) => {
    const stack = error instanceof Error ? `\n${error.stack}` : "";
    const text = typeof error === "object" && !stack ? stringify(error) : String(error);
    callHost("crash", text + stack);
  };

  const runHarness = async (module: unknown, contextData: HarnessContextData | null) => {
    const { default: entryPoint } = (await module) as { default?: (context: HarnessContext) => unknown };
    if (typeof entryPoint !== "function") {
      throw "harness.ts must export its function: export default async function run(context)";
    }
    if (!contextData) return;
    await entryPoint({
      ...contextData,
      chat: (request) => callContextMethod("chat", request),
      exec: (command, options) => callContextMethod("exec", { ...options, command }),
      remaining: () => callContextMethod("remaining", null),
    });
  };

  const createTimerFunction =
    (isRepeating: boolean) =>
    (callback: (...args: unknown[]) => void, delayMs = 0, ...args: unknown[]) => {
      const id = ++lastId;
      timerCallbacks.set(id, () => {
        if (isRepeating) callHost("setTimer", id, delayMs);
        else timerCallbacks.delete(id);
        callback(...args);
      });
      callHost("setTimer", id, delayMs);
      return id;
    };
  const clearTimer = (id: number) => void (timerCallbacks.delete(id) && callHost("clearTimer", id));

  installGlobals(callHost);
  Object.assign(globalThis, {
    setTimeout: createTimerFunction(false),
    setInterval: createTimerFunction(true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
    queueMicrotask: (callback: () => void) => void Promise.resolve().then(callback).catch(reportCrash),
  });

  return (json, module) => {
    const event: GuestEvent = parse(json);
    if (event.kind === "start") runHarness(module, event.contextData).then(() => callHost("finish"), reportCrash);
    else if (event.kind === "result") callResolvers.get(event.callId)?.(event.result);
    else timerCallbacks.get(event.timerId)?.();
  };
}

/** Installs the web APIs that a harness may use and QuickJS lacks. */
export function installWebGlobals(callHost: HostFunctionInvoker): void {
  const formatValue = (value: unknown): string => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return JSON.stringify(value);
    } catch {
      return String(value);
    }
  };
  const writeLog = (...values: unknown[]) => callHost("log", values.map(formatValue).join(" "));

  const cloneValue = (value: unknown, clones: Map<unknown, unknown>): unknown => {
    if (typeof value === "function") throw new TypeError("a function cannot be cloned");
    if (typeof value !== "object" || value === null) return value;
    if (clones.has(value)) return clones.get(value);
    if (value instanceof Date) return new Date(value);
    if (value instanceof RegExp) return new RegExp(value);
    if (value instanceof Error) return new Error(value.message);
    if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
      return (value as Uint8Array).slice(0);
    }
    const ContainerClass = [Array, Map, Set].find((candidate) => value instanceof candidate) ?? Object;
    const copy: object = Reflect.construct(ContainerClass, []);
    clones.set(value, copy);
    const entries = value instanceof Map || value instanceof Set ? value.entries() : null;
    for (const [key, item] of entries ?? Object.entries(value)) {
      if (copy instanceof Map) copy.set(cloneValue(key, clones), cloneValue(item, clones));
      else if (copy instanceof Set) copy.add(cloneValue(item, clones));
      else Reflect.set(copy, key, cloneValue(item, clones));
    }
    return copy;
  };

  class URL {
    declare href: string;
    constructor(url: unknown, base?: unknown) {
      type ParsedUrl = { query: [string, string][] };
      const { query, ...parts } = callHost<ParsedUrl>("parseUrl", `${url}`, base && `${base}`);
      const getAll = (name: string) => query.filter(([key]) => key === name).map(([, value]) => value);
      const searchParams = {
        getAll,
        get: (name: string) => getAll(name)[0] ?? null,
        has: (name: string) => getAll(name).length > 0,
        [Symbol.iterator]: () => query.values(),
      };
      Object.freeze(Object.assign(this, parts, { searchParams }));
    }
    static canParse = (url: string, base?: string) => callHost<boolean>("canParseUrl", url, base);
    toString = () => this.href;
    toJSON = () => this.href;
  }

  const startTime = Date.now();
  Object.assign(globalThis, {
    console: { log: writeLog, info: writeLog, warn: writeLog, error: writeLog, debug: writeLog },
    performance: { now: () => Date.now() - startTime },
    structuredClone: (value: unknown) => cloneValue(value, new Map()),
    atob: (text: string) => callHost<string>("atob", text),
    btoa: (text: string) => callHost<string>("btoa", text),
    URL,
    TextEncoder: class {
      encode = (text = "") => new Uint8Array(callHost<number[]>("encode", text));
    },
    TextDecoder: class {
      decode = (bytes = new Uint8Array()) => callHost<string>("decode", [...new Uint8Array(bytes)]);
    },
  });
}
