import { expect, test } from "vitest";
import { createCompletionsRoute } from "../../../recipe/agent/proxy/completions-route.ts";
import { sendJsonHttpResponse } from "../../../recipe/model/scripted.ts";
import { createScriptedGateway } from "../../support/mock-server.ts";

const { signal } = new AbortController();

test("the route pins the model, keeps reasoning, streams and reports a context overflow", async () => {
  const { gateway, requests } = await createScriptedGateway(({ messages, response }) => {
    if (messages[0].content === "long") {
      return sendJsonHttpResponse(response, 400, { error: { message: "request exceeds the available context size" } });
    }
    return sendJsonHttpResponse(response, 200, { choices: [{ message: { content: "hi", reasoning: "why" } }] });
  });
  const route = createCompletionsRoute((request) => gateway.chat(request, { signal }), gateway.model);
  const postBody = (body) => route(Buffer.from(JSON.stringify({ model: "another-model", ...body })));
  const user = { role: "user", content: [{ type: "text", text: "hello" }] };
  const streamed = await postBody({ messages: [user], stream: true });
  expect(streamed.body).toMatch(/^data: .*"delta".*"hi".*\n\ndata: \[DONE\]/);
  await postBody({ messages: [user, { role: "assistant", content: "hi" }, user] });
  expect(requests[1].body).toMatchObject({
    model: "scripted",
    messages: [{ content: "hello" }, { reasoning: "why" }, {}],
  });
  const overflow = await postBody({ messages: [{ role: "user", content: "long" }] });
  expect(JSON.parse(overflow.body).error.code).toBe("context_length_exceeded");
  expect((await postBody({ messages: "none" })).status).toBe(400);
});
