import { setMaxListeners } from "node:events";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { Ledger, sumUsageAcrossAccounts } from "../../recipe/model/ledger.ts";
import { sumInputAndOutputTokens } from "../../recipe/model/usage.ts";
import { BudgetExceededError } from "../../recipe/util/errors.ts";

const signal = new AbortController().signal;
setMaxListeners(0, signal);

it("never exceeds a cap under concurrent reservations", async () => {
  const call = fc.record({ input: fc.nat(500), output: fc.nat(2000), usedPercent: fc.nat(100) });
  await fc.assert(
    fc.asyncProperty(fc.nat(20_000), fc.array(call, { maxLength: 40 }), async (cap, calls) => {
      const ledger = new Ledger({ caps: { tokens: cap, usd: null } });
      const results = await Promise.allSettled(
        calls.map(async ({ input, output, usedPercent }) => {
          const request = { inputTokens: input, outputTokens: output, price: null };
          const { usage, settleWithActualUsage: settle } = await ledger.reserveBudgetForModelCall(request, signal);
          settle("target", { ...usage, outputTokens: (usage.outputTokens * usedPercent) / 100 });
        }),
      );
      for (const { reason } of results) if (reason) expect(reason).toBeInstanceOf(BudgetExceededError);
      expect(sumInputAndOutputTokens(sumUsageAcrossAccounts(ledger.spend))).toBeLessThanOrEqual(cap);
    }),
    { seed: 1 },
  );
});
