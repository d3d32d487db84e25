import type { ModelProvider } from "./provider.ts";
import { chatCompletionsProvider } from "./providers/chat-completions.ts";
import { responsesProvider } from "./providers/responses.ts";

/** To add a protocol, add its provider here. The first is the default. */
export const PROVIDERS = [chatCompletionsProvider, responsesProvider] as const;

export type Api = (typeof PROVIDERS)[number]["api"];

export const APIS = PROVIDERS.map(({ api }) => api) as [Api, ...Api[]];
export const [DEFAULT_PROVIDER] = PROVIDERS;

export function getModelProviderForApi(api: Api): ModelProvider {
  return PROVIDERS[APIS.indexOf(api)] as ModelProvider;
}
