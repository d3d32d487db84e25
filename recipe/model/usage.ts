import { z } from "zod";

export const tokenCountSchema = z.number().nonnegative();

export const usageSchema = z.object({
  calls: z.number(),
  /** Includes `cachedTokens`. */
  inputTokens: z.number(),
  cachedTokens: z.number(),
  /** Includes `reasoningTokens`. */
  outputTokens: z.number(),
  reasoningTokens: z.number(),
  /** Null if the price of any call is unknown. */
  usd: z.number().nullable(),
});
export type Usage = z.infer<typeof usageSchema>;

export const NO_USAGE: Usage = {
  calls: 0,
  inputTokens: 0,
  cachedTokens: 0,
  outputTokens: 0,
  reasoningTokens: 0,
  usd: 0,
};

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    calls: a.calls + b.calls,
    inputTokens: a.inputTokens + b.inputTokens,
    cachedTokens: a.cachedTokens + b.cachedTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    reasoningTokens: a.reasoningTokens + b.reasoningTokens,
    usd: a.usd === null || b.usd === null ? null : a.usd + b.usd,
  };
}

export function sumInputAndOutputTokens(usage: Usage): number {
  return usage.inputTokens + usage.outputTokens;
}
