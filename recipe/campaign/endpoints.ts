import {
  type Endpoint,
  getApiKeyVariableAndFlagPrefix,
  type ModelRole,
  normalizeBaseUrl,
  PROPOSER_API_KEY_VARIABLE,
} from "../model/endpoint.ts";
import { type PriceFunction, resolveModelPriceFunction } from "../model/price.ts";
import { getModelProviderForApi } from "../model/registry.ts";
import { InputError } from "../util/errors.ts";
import type { Settings } from "./settings.ts";

export interface ApiKeyOptions {
  /** Defaults to the provider's key variable, such as `OPENAI_API_KEY`. */
  apiKey?: string;
  /** Defaults to `LORIMER_PROPOSER_API_KEY`, then to the target's key if the server is the same. */
  proposerApiKey?: string;
}

export type Endpoints = Record<ModelRole, Endpoint | null>;

export const NO_MODEL_MESSAGE =
  "no model is set. Name one with --model (and --base-url for a server other than OpenAI's), or try Lorimer on scripted models with --demo";

/** Under `--demo` the base URLs are placeholders, because the scripted endpoint has not started yet. */
export function resolveModelEndpoints(settings: Settings, keys: ApiKeyOptions): Endpoints & { baseUrl: string } {
  const { demo, api } = settings;
  const { defaultBaseUrl, baseUrlVariable, apiKeyVariable } = getModelProviderForApi(api);
  const model = demo ? "scripted-agent" : settings.model;
  const inheritedUrl = (!demo && process.env[baseUrlVariable]) || settings.lastBaseUrl;
  const baseUrl = normalizeBaseUrl(settings.baseUrl ?? inheritedUrl ?? defaultBaseUrl, apiKeyVariable);
  const apiKey = demo ? null : readApiKey(keys.apiKey, apiKeyVariable);
  const effort = settings.effort ?? null;
  const target = model && !settings.directAccess ? { model, baseUrl, api, effort, apiKey } : null;

  const proposerModel = demo ? "scripted-proposer" : (settings.proposerModel ?? target?.model);
  const proposerUrl = normalizeBaseUrl(settings.proposerBaseUrl ?? baseUrl, PROPOSER_API_KEY_VARIABLE);
  const sharedKey = new URL(proposerUrl).origin === new URL(baseUrl).origin ? apiKey : null;
  const proposer = proposerModel
    ? {
        model: proposerModel,
        baseUrl: proposerUrl,
        api: settings.proposerApi ?? api,
        effort: settings.proposerEffort ?? effort,
        apiKey: demo ? null : (readApiKey(keys.proposerApiKey, PROPOSER_API_KEY_VARIABLE) ?? sharedKey),
      }
    : null;
  return { baseUrl, target, proposer };
}

/** Trims the key, since a file saved with CRLF leaves a carriage return, which is invalid in an HTTP header. */
function readApiKey(explicitKey: string | undefined, variable: string): string | null {
  const key = (explicitKey ?? process.env[variable] ?? "").trim();
  const index = key.search(/[^ -~]/);
  if (index < 0) return key || null;
  throw new InputError(`${variable} must contain only printable ASCII; found an invalid character at index ${index}`);
}

/** Only a provider's own server is known to require a key. */
export function isApiKeyMissing({ api, baseUrl, apiKey }: Endpoint): boolean {
  return baseUrl === getModelProviderForApi(api).defaultBaseUrl && !apiKey;
}

export function assertApiKeySet(endpoint: Endpoint, role: ModelRole): void {
  if (!isApiKeyMissing(endpoint)) return;
  const { apiKeyVariable, flagPrefix } = getApiKeyVariableAndFlagPrefix(role, endpoint.api);
  throw new InputError(`${apiKeyVariable} is not set. Set it, or name another server with ${flagPrefix}base-url`);
}

/** Returns null if the price is unknown. Under `--max-usd` it throws instead, as that cap could not be enforced. */
export async function resolveModelPrice(
  endpoint: Endpoint,
  role: ModelRole,
  settings: Settings,
): Promise<PriceFunction | null> {
  const isTargetModel = endpoint.model === settings.model && !settings.proposerBaseUrl;
  const inheritedRates = isTargetModel || settings.demo ? settings.price : undefined;
  const rates = role === "target" ? settings.price : (settings.proposerPrice ?? inheritedRates);
  const price = settings.demo && !rates ? null : await resolveModelPriceFunction(endpoint, rates);
  if (price || settings.maxUsd === undefined) return price;
  const { flagPrefix } = getApiKeyVariableAndFlagPrefix(role, endpoint.api);
  throw new InputError(
    `--max-usd needs the price of ${endpoint.model} at this server, which is unknown. Give ${flagPrefix}price INPUT,OUTPUT[,CACHED] in dollars per million tokens, or cap with --max-tokens`,
  );
}
