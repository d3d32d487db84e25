import { isDeepStrictEqual } from "node:util";
import type { Gateway, SuccessfulRequestStore } from "../model/chat.ts";
import type { Endpoint, ModelRole } from "../model/endpoint.ts";
import type { Ledger } from "../model/ledger.ts";
import type { ScriptedEndpoint } from "../model/scripted.ts";
import type { Suite } from "../task/task.ts";
import { BudgetExceededError, InputError } from "../util/errors.ts";
import { assertApiKeySet, type Endpoints, NO_MODEL_MESSAGE, resolveModelPrice } from "./endpoints.ts";
import type { RunConfig } from "./run-config.ts";
import type { Settings } from "./settings.ts";

type Gateways = Record<ModelRole, Gateway | null>;

interface GatewayPoolOptions {
  config: RunConfig;
  endpoints: Endpoints;
  ledger: Ledger;
  successfulRequests: SuccessfulRequestStore;
}

/** Returns the endpoints that a run calls. Throws InputError if a model or a key is missing. */
export function selectRequiredEndpoints(config: RunConfig, usesProposerModel: boolean): Endpoints {
  const { settings, runner } = config;
  const target = runner.usesGateway ? config.target : null;
  const proposer = usesProposerModel ? config.proposer : null;
  if (runner.usesGateway && !target) throw new InputError(NO_MODEL_MESSAGE);
  if (usesProposerModel && !proposer) {
    throw new InputError("no proposer is set. Name one with --proposer-model or --proposer-command");
  }
  if (target && !settings.demo) assertApiKeySet(target, "target");
  if (proposer && !settings.demo) assertApiKeySet(proposer, "proposer");
  return { target, proposer };
}

/** Opens a run's gateways lazily: nothing is imported, started or called until new work needs a model. */
export class GatewayPool {
  readonly #options: GatewayPoolOptions;
  #gateways: Promise<Gateways> | undefined;
  #demoEndpoint: ScriptedEndpoint | undefined;

  constructor(options: GatewayPoolOptions) {
    this.#options = options;
  }

  /** The first call runs a health check on each distinct endpoint. */
  getGateways(): Promise<Gateways> {
    this.#gateways ??= this.#openAndCheckModelGateways().catch((error) => {
      // Not cached, because the verdict can spend the part of a cap that the search cannot.
      if (error instanceof BudgetExceededError) this.#gateways = undefined;
      throw error;
    });
    return this.#gateways;
  }

  async close(): Promise<void> {
    await this.#gateways?.catch(() => {});
    await this.#demoEndpoint?.close();
  }

  async #openAndCheckModelGateways(): Promise<Gateways> {
    const { config, endpoints, ledger, successfulRequests } = this.#options;
    const { settings, suite, arm, signal } = config;
    if (settings.demo) {
      const { startDemoEndpoint } = await import("../demo/endpoint.ts");
      this.#demoEndpoint ??= await startDemoEndpoint({ suite: suite as Suite, arm });
    }
    const openGatewayForRole = (role: ModelRole, successfulRequests?: SuccessfulRequestStore) => {
      const endpoint = endpoints[role];
      if (!endpoint) return null;
      const { baseUrl } = this.#demoEndpoint ?? endpoint;
      return openModelGateway({ ...endpoint, baseUrl }, { role, settings, ledger, successfulRequests });
    };
    const target = await openGatewayForRole("target", successfulRequests);
    const proposer = await openGatewayForRole("proposer");
    await target?.checkModelEndpointHealth(signal);
    if (!isDeepStrictEqual(endpoints.target, endpoints.proposer)) await proposer?.checkModelEndpointHealth(signal);
    return { target, proposer };
  }
}

export async function openModelGateway(
  endpoint: Endpoint,
  options: { role: ModelRole; settings: Settings; ledger: Ledger; successfulRequests?: SuccessfulRequestStore },
): Promise<Gateway> {
  const { settings, ...gatewayOptions } = options;
  const { createModelGateway } = await import("../model/gateway.ts");
  return createModelGateway({
    ...gatewayOptions,
    endpoint,
    price: await resolveModelPrice(endpoint, options.role, settings),
    retryTimeoutSec: settings.patience,
    requestTimeoutSec: settings.requestTimeout,
  });
}

export async function assertPricesKnown(config: RunConfig, endpoints: Endpoints): Promise<void> {
  if (config.settings.maxUsd === undefined) return;
  for (const role of ["target", "proposer"] as const) {
    if (endpoints[role]) await resolveModelPrice(endpoints[role], role, config.settings);
  }
}
