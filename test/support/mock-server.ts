import { onTestFinished } from "vitest";
import { createModelGateway, type GatewayOptions } from "../../recipe/model/gateway.ts";
import {
  type Script,
  type ScriptedRequest,
  sendJsonHttpResponse,
  startScriptedModelServer,
} from "../../recipe/model/scripted.ts";

/** Starts a scripted endpoint that records its requests and closes when the test ends. */
export async function startMockServer(script: Script) {
  const requests: ScriptedRequest[] = [];
  const server = await startScriptedModelServer((request) => {
    requests.push(request);
    return script(request);
  });
  onTestFinished(server.close);
  return { baseUrl: server.baseUrl, requests };
}

/** The real gateway in front of a scripted endpoint. */
export async function createScriptedGateway(
  script: Script,
  options: Omit<GatewayOptions, "endpoint"> & { endpoint?: object } = {},
) {
  const { baseUrl, requests } = await startMockServer(script);
  const endpoint = { model: "scripted", baseUrl, api: "chat", effort: null, apiKey: null } as const;
  const gateway = createModelGateway({
    retryTimeoutSec: 0.2,
    ...options,
    endpoint: { ...endpoint, ...options.endpoint },
  });
  return { gateway, baseUrl, requests };
}

/** Responds with `body` as JSON. */
export const respondWithJson =
  (status: number, body: unknown, headers: Record<string, string> = {}): Script =>
  ({ response }) =>
    sendJsonHttpResponse(response.setHeaders(new Map(Object.entries(headers))), status, body);

export const respondWithError = (status: number, error: object): Script => respondWithJson(status, { error });

export const respondWithHtml =
  (status: number): Script =>
  ({ response }) => {
    response.writeHead(status, { "content-type": "text/html" });
    response.end("<!DOCTYPE html><style>p { margin: 0 }</style><title>Blocked</title><p>Sorry");
    return null;
  };

const ERROR_BODY = { error: { message: "no" } };

/** Transient endpoint failures. None of them may be attributed to a harness. */
export const TRANSIENT_FAULTS: Record<string, Script> = {
  "a 429 with Retry-After": respondWithJson(429, ERROR_BODY, { "retry-after": "0.1" }),
  "a 500": respondWithJson(500, ERROR_BODY),
  "a 503": respondWithJson(503, ERROR_BODY),
  "a 502 page": respondWithHtml(502),
  "a 400 page": respondWithHtml(400),
  "a page with status 200": respondWithHtml(200),
  "an error with status 200": respondWithJson(200, { error: { code: 502, message: "upstream died" } }),
  "an empty body": ({ response }) => response.end() && null,
  "null content and no finish": respondWithJson(200, { choices: [{ message: { content: null } }] }),
  "a cut connection": ({ response }) => response.destroy() && null,
  "a cut in mid-body": ({ response }) => {
    response.writeHead(200, { "content-type": "application/json", "content-length": 500 });
    response.write('{"choices": [{"message": {"content": "1', () => response.destroy());
    return null;
  },
  "a hang": () => null,
  "a body that never ends": ({ response }) => void response.write("{") ?? null,
};
