import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createContext, Script } from "node:vm";
import { newQuickJSWASMModuleFromVariant, newVariant, type QuickJSContext, RELEASE_SYNC } from "quickjs-emscripten";

export const ISOLATE_MEMORY_MIB = 64;
const INITIAL_MEMORY_MIB = 16;
const PAGES_PER_MIB = 16;
const MAX_STACK_BYTES = 1024 * 1024;

/** The subset of WebAssembly used here, which @types/node does not declare. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Memory: new (pages: { initial: number; maximum: number }) => object;
};

const quickJsRequire = createRequire(createRequire(import.meta.url).resolve("quickjs-emscripten"));
const wasmModule = new WebAssembly.Module(
  readFileSync(quickJsRequire.resolve("@jitl/quickjs-wasmfile-release-sync/wasm")),
);

/**
 * Creates QuickJS in a new WebAssembly instance. QuickJS does not enforce its own memory limit, so the instance's
 * memory is capped instead. No handle needs disposing: the whole instance is garbage-collected.
 */
export async function createQuickJsContext(): Promise<QuickJSContext> {
  const wasmMemory = new WebAssembly.Memory({
    initial: INITIAL_MEMORY_MIB * PAGES_PER_MIB,
    maximum: ISOLATE_MEMORY_MIB * PAGES_PER_MIB,
  });
  const silentModule = { print() {}, printErr() {} } as object;
  const variant = newVariant(RELEASE_SYNC, { wasmModule, wasmMemory, emscriptenModule: silentModule });
  const module = await newQuickJSWASMModuleFromVariant(variant);
  return module.newRuntime({ maxStackSizeBytes: MAX_STACK_BYTES }).newContext();
}

const watchdogContext = createContext({ callback: null });
const callbackScript = new Script("callback()");

/**
 * Runs `callback` under V8's watchdog, and returns false if it exceeded `timeoutMs`. QuickJS does not poll its own
 * interrupt handler inside built-ins. V8 can interrupt WebAssembly anywhere, without affecting the thread's other
 * isolates. A QuickJS context that was interrupted must not be used again.
 */
export function runSyncWithTimeout(timeoutMs: number, callback: () => void): boolean {
  watchdogContext.callback = callback;
  try {
    callbackScript.runInContext(watchdogContext, { timeout: timeoutMs });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException)?.code === "ERR_SCRIPT_EXECUTION_TIMEOUT") return false;
    throw error;
  } finally {
    watchdogContext.callback = null;
  }
}
