import { expect, it } from "vitest";
import { resolveModelPriceFunction } from "../../recipe/model/price.ts";

it("uses a model's list price only at its own provider", async () => {
  const tokens = { inputTokens: 1e6, cachedTokens: 5e5, outputTokens: 1e6 };
  const local = { model: "gpt-5", baseUrl: "http://127.0.0.1:1/v1" };
  const listPrice = await resolveModelPriceFunction({ ...local, baseUrl: "https://api.openai.com/v1" });
  expect(listPrice(tokens)).toBeGreaterThan(1);
  expect(await resolveModelPriceFunction(local)).toBeNull();
  expect((await resolveModelPriceFunction(local, { input: 2, cached: 1, output: 4 }))(tokens)).toBe(5.5);
});
