import { InputError, PauseError } from "../util/errors.ts";
import { createRejectionOrThrow } from "./call-outcome.ts";
import type { Gateway, SuccessfulRequestStore } from "./chat.ts";
import { type Endpoint, getApiKeyVariableAndFlagPrefix } from "./endpoint.ts";
import { isOutputTokenLimitError, isTransientFailure } from "./failure.ts";
import { Ledger } from "./ledger.ts";
import type { MeteredClientOptions } from "./metered-client.ts";
import { RetryingClient } from "./retrying-client.ts";

export interface GatewayOptions extends Partial<MeteredClientOptions> {
  endpoint: Endpoint;
  /** How long a failing call is retried before its episode is void. */
  retryTimeoutSec?: number;
  successfulRequests?: SuccessfulRequestStore;
}

export function createModelGateway({
  endpoint,
  role = "target",
  ledger = new Ledger(),
  price = null,
  retryTimeoutSec = 30,
  requestTimeoutSec = 900,
  successfulRequests,
}: GatewayOptions): Gateway {
  const client = new RetryingClient({ endpoint, role, ledger, price, requestTimeoutSec }, successfulRequests);
  const label = `${endpoint.model} at ${endpoint.baseUrl}`;
  return {
    model: endpoint.model,
    effort: endpoint.effort,

    async chat(request, options) {
      const result = await client.sendChatRequest(request, { ...options, retryTimeoutMs: retryTimeoutSec * 1000 });
      if (result.kind === "reply") return result;
      const summary = result.attribution === "pause" ? "refused the call" : "failed";
      return createRejectionOrThrow(result, `${label} ${summary}: ${result.reason}`);
    },

    async checkModelEndpointHealth(signal) {
      const result = await client.sendHealthCheck({ signal, retryTimeoutMs: Math.min(retryTimeoutSec, 10) * 1000 });
      if (result.kind === "reply" || isOutputTokenLimitError(result)) return;
      const { kind, reason } = result;
      const { apiKeyVariable, flagPrefix } = getApiKeyVariableAndFlagPrefix(role, endpoint.api);
      if (kind === "unauthorized" || kind === "forbidden") {
        const problem = endpoint.apiKey ? "refused the key" : `needs a key in ${apiKeyVariable}`;
        throw new PauseError(`${label} ${problem}: ${reason}`);
      }
      if (isTransientFailure(result)) throw new PauseError(`${label} does not answer: ${reason}`);
      const advice = `Check ${flagPrefix}model, ${flagPrefix}effort, ${flagPrefix}api and ${flagPrefix}base-url.`;
      throw new InputError(`${label} rejected the health check: ${reason}\n${advice}`);
    },
  };
}
