import { getErrorMessage } from "../util/errors.ts";
import { redactApiKey } from "../util/redaction.ts";
import { ModelApiError } from "./api-error.ts";
import type { ChatRequest } from "./chat.ts";

/** One failed attempt at a model call. `decideFailureAction` decides what follows from it. */
export interface CallFailure {
  kind:
    | "context-overflow"
    | "prompt-truncated" // The server shortened the prompt and billed the reply.
    | "bad-request"
    | "unauthorized" // The key or the account is rejected.
    | "forbidden" // A 403, which a firewall may return for a single request.
    | "not-found"
    | "rate-limit"
    | "server"
    | "unreachable" // No connection was made, so nothing was billed.
    | "lost" // No usable response arrived. The call may have been billed.
    | "timeout"; // The call may have been billed.
  reason: string;
  status?: number;
  isHtml?: boolean;
  retryAfterMs?: number;
}

/**
 * docs/models.md lists each server's wording; Anthropic's and Gemini's arrive through proxies. llama.cpp's
 * "Context size has been exceeded" is omitted, because it means that other slots filled the shared cache.
 */
const CONTEXT_OVERFLOW_PATTERN =
  /context_length_exceeded|exceed_context_size|max(imum)? (context|model) length|(exceeds|longer than) the ((available )?context (window|size|length)|max_model_len)|prompt is too long|input token count.*exceeds/i;

const CONNECT_ERROR_PATTERN = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|CONNECT_TIMEOUT|CERT/;

/** An exhausted balance or an invalid key, which OpenAI, Anthropic and Gemini report with status 400 or 429. */
const ACCOUNT_ERROR_PATTERN =
  /insufficient_quota|credit balance is too low|billing.(hard.limit|not.active)|API key not valid/i;

/** Converts what a client threw for `request`. `apiKey` is redacted from the reason, since servers quote keys. */
export function classifyModelCallFailure(error: unknown, request: ChatRequest, apiKey: string | null): CallFailure {
  const text = formatErrorChain(error);
  const apiError = error instanceof ModelApiError ? error : undefined;
  const transportKind = CONNECT_ERROR_PATTERN.test(text) ? "unreachable" : "lost";
  const kind = apiError ? classifyApiError(apiError, request) : transportKind;
  const isAboutKey = kind === "unauthorized" || kind === "forbidden";
  const reason = apiKey ? redactApiKey(text, apiKey, { isAboutKey }) : text;
  return {
    kind,
    reason: reason.replace(/\s+/g, " ").slice(0, 600),
    status: apiError?.status,
    isHtml: apiError?.isHtml,
    retryAfterMs: parseRetryAfterMs(apiError?.headers?.get("retry-after")),
  };
}

export const TRANSIENT_FAULTS = ["rate-limit", "server", "unreachable", "lost", "timeout"] as const;

export function isTransientFailure(failure: { kind: string } | undefined): boolean {
  return TRANSIENT_FAULTS.some((kind) => kind === failure?.kind);
}

export function mayFailedCallBeBilled(failure: { kind: string } | undefined): boolean {
  return failure?.kind === "lost" || failure?.kind === "timeout";
}

/** Whether the request might succeed with a lower `maxTokens`. */
export function mayNeedLowerMaxTokens({ kind, reason }: CallFailure): boolean {
  return kind === "context-overflow" || (kind === "bad-request" && /max_\w*tokens/.test(reason));
}

/** Some reasoning models return an error on reaching a health check's reply limit, which shows that they work. */
export function isOutputTokenLimitError({ reason }: CallFailure): boolean {
  return /output limit was reached|max_tokens_exceeded/.test(reason);
}

function classifyApiError({ status, message, isHtml }: ModelApiError, request: ChatRequest): CallFailure["kind"] {
  // Some servers quote the request in an error, and a prompt may contain the same phrase.
  const [accountPhrase] = ACCOUNT_ERROR_PATTERN.exec(message) ?? [];
  if (accountPhrase && !JSON.stringify(request).includes(accountPhrase)) return "unauthorized";
  // OpenAI returns 429 for a request above the whole per-minute token limit, so a retry cannot succeed.
  if (status === 429) return /request too large/i.test(message) ? "context-overflow" : "rate-limit";
  if (status === 413 || CONTEXT_OVERFLOW_PATTERN.test(message)) return "context-overflow";
  // A nearly empty account returns 402 only for expensive requests, but that is never the harness's fault.
  if ([401, 402, 407].includes(status)) return "unauthorized";
  if (status === 403) return accountPhrase ? "unauthorized" : "forbidden";
  if ([404, 405, 410].includes(status) || /model_not_found/.test(message)) return "not-found";
  // HTML comes from a proxy in front of the server, so the server has not validated the request.
  return isHtml || status >= 500 || [408, 409, 425, 499].includes(status) ? "server" : "bad-request";
}

function formatErrorChain(error: unknown): string {
  if (!(error instanceof Error)) return getErrorMessage(error);
  const code = "code" in error && typeof error.code === "string" ? ` (${error.code})` : "";
  return `${error.message}${code}${error.cause ? ` ${formatErrorChain(error.cause)}` : ""}`;
}

function parseRetryAfterMs(header: string | null | undefined): number | undefined {
  if (!header) return undefined;
  const delayMs = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isFinite(delayMs) ? Math.max(0, delayMs) : undefined;
}
