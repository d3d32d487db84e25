import { parentPort } from "node:worker_threads";
import { getErrorMessage } from "../../../util/errors.ts";
import { Isolate } from "./isolate.ts";
import type { WithIsolateId, WorkerRequest, WorkerResponse } from "./protocol.ts";
import { createQuickJsContext } from "./quickjs.ts";

/** By id. An entry is null while its QuickJS context is being created. */
const isolates = new Map<number, Isolate | null>();

parentPort?.on("message", async (request: WithIsolateId<WorkerRequest>) => {
  const { isolateId } = request;
  if (request.kind === "result")
    return isolates.get(isolateId)?.deliverCallResultToGuest(request.callId, request.result);
  if (request.kind === "close") {
    isolates.get(isolateId)?.close();
    return void isolates.delete(isolateId);
  }
  const postResponseToMainThread = (response: WorkerResponse) => parentPort?.postMessage({ ...response, isolateId });
  isolates.set(isolateId, null);
  try {
    const isolate = new Isolate(await createQuickJsContext(), postResponseToMainThread);
    if (!isolates.has(isolateId)) return;
    isolates.set(isolateId, isolate);
    isolate.start(request.code, request.contextData);
  } catch (error) {
    postResponseToMainThread({ kind: "failed", reason: getErrorMessage(error) });
  }
});
