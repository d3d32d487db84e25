import { z } from "zod";
import type { Endpoint } from "./endpoint.ts";
import type { Usage } from "./usage.ts";

const rateSchema = z.number().nonnegative();

/** Dollars per million tokens. */
export const ratesSchema = z.object({ input: rateSchema, output: rateSchema, cached: rateSchema.optional() });
export type Rates = z.infer<typeof ratesSchema>;

/** Returns the cost of one call in dollars. */
export type PriceFunction = (tokens: Pick<Usage, "inputTokens" | "cachedTokens" | "outputTokens">) => number;

/**
 * Uses `rates` if given, or else the list price of the model at this provider. Returns null if there is none, as for
 * a known model name on an unknown server.
 */
export async function resolveModelPriceFunction(endpoint: Endpoint, rates?: Rates): Promise<PriceFunction | null> {
  if (rates) {
    return ({ inputTokens, cachedTokens, outputTokens }) =>
      ((inputTokens - cachedTokens) * rates.input +
        cachedTokens * (rates.cached ?? rates.input) +
        outputTokens * rates.output) /
      1e6;
  }
  const { calcPrice } = await import("@pydantic/genai-prices");
  const computeCallCostAtListPrice = (tokens: Parameters<PriceFunction>[0]) =>
    calcPrice(
      { input_tokens: tokens.inputTokens, cache_read_tokens: tokens.cachedTokens, output_tokens: tokens.outputTokens },
      endpoint.model,
      { providerApiUrl: endpoint.baseUrl },
    )?.total_price;
  if (computeCallCostAtListPrice({ inputTokens: 1, cachedTokens: 0, outputTokens: 1 }) === undefined) return null;
  return computeCallCostAtListPrice as PriceFunction;
}
