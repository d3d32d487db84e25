import { expect, onTestFinished, test } from "vitest";
import { fetchBuffered } from "../../recipe/model/http.ts";
import { type Script, startScriptedModelServer } from "../../recipe/model/scripted.ts";

async function startCompletionsServer(script: Script): Promise<string> {
  const endpoint = await startScriptedModelServer(script);
  onTestFinished(() => endpoint.close());
  return `${endpoint.baseUrl}/chat/completions`;
}

test("follows a redirect with the body, but does not send the key to another origin", async () => {
  const location = await startCompletionsServer(({ model, headers }) => `${model} ${headers.authorization}`);
  const url = await startCompletionsServer(({ response }) => response.writeHead(307, { location }).end() && null);
  const init = { method: "POST", headers: { authorization: "key" }, body: '{"model": "m"}' };
  expect(await (await fetchBuffered(location, init)).text()).toContain("m key");
  expect(await (await fetchBuffered(url, init)).text()).toContain("m undefined");
});
