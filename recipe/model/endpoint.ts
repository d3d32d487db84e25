import { InputError } from "../util/errors.ts";
import { type Api, DEFAULT_PROVIDER, getModelProviderForApi } from "./registry.ts";

export type ModelRole = "target" | "proposer";

export const PROPOSER_API_KEY_VARIABLE = "LORIMER_PROPOSER_API_KEY";

/** One model on one server. */
export interface Endpoint {
  model: string;
  baseUrl: string;
  api: Api;
  effort: string | null;
  /** Null for a server that requires no key. */
  apiKey: string | null;
}

/** Returns the variable and the flag prefix through which the user configures the endpoint of `role`. */
export function getApiKeyVariableAndFlagPrefix(
  role: ModelRole,
  api: Api,
): { apiKeyVariable: string; flagPrefix: string } {
  return role === "target"
    ? { apiKeyVariable: getModelProviderForApi(api).apiKeyVariable, flagPrefix: "--" }
    : { apiKeyVariable: PROPOSER_API_KEY_VARIABLE, flagPrefix: "--proposer-" };
}

/** Validates `text`, and appends `/v1` unless its path has a version. */
export function normalizeBaseUrl(text: string, apiKeyVariable = DEFAULT_PROVIDER.apiKeyVariable): string {
  const url = URL.parse(text);
  if (!url || !["http:", "https:"].includes(url.protocol)) {
    throw new InputError(`the base URL must start with http:// or https://, got "${text}"`);
  }
  if (url.username || url.password || url.search) {
    throw new InputError(
      `the base URL is stored, so it must contain no password or query; put the key in ${apiKeyVariable}`,
    );
  }
  const path = url.pathname.replace(/\/+$/, "");
  return url.origin + (/\/v\d/.test(path) ? path : `${path}/v1`);
}
