import { Agent, type Dispatcher, interceptors, request } from "undici";

/** Disables undici's default timeouts, which abort a response after five minutes. */
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, maxResponseSize: 64 * 2 ** 20 }).compose(
  interceptors.redirect({ maxRedirections: 20 }),
);

const RETAINED_HEADERS = ["content-type", "retry-after", "server"];

/** The subset of `fetch` that a model call needs, at half the CPU cost. Resolves once the whole body has arrived. */
export async function fetchBuffered(url: string | URL | Request, init?: RequestInit): Promise<Response> {
  const response = await request(String(url), {
    dispatcher,
    method: init?.method as Dispatcher.HttpMethod,
    headers: { ...Object.fromEntries(new Headers(init?.headers)), "accept-encoding": "identity" },
    body: init?.body as string,
    signal: init?.signal,
  });
  const body = await response.body.arrayBuffer();
  const headers = RETAINED_HEADERS.filter((name) => response.headers[name]).map((name): [string, string] => [
    name,
    String(response.headers[name]),
  ]);
  return new Response(body.byteLength > 0 ? body : null, { status: response.statusCode, headers });
}
