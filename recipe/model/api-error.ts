import { z } from "zod";

const optionalText = z.string().optional().catch(undefined);

const errorDetailSchema = z
  .object({
    message: optionalText,
    code: z.union([z.number(), z.string()]).optional().catch(undefined),
    type: optionalText,
    error_type: optionalText,
    metadata: z.object({ error_type: optionalText, raw: optionalText }).optional().catch(undefined),
  })
  .catch({});

const nestedErrorSchema = z.object({ error: z.union([z.string(), z.looseObject({})]) });

/** OpenRouter's error types, and the error codes that the Responses API returns with status 200. */
const STATUS_BY_ERROR_NAME: [RegExp, number][] = [
  [/^invalid_|policy|^(refusal|unprocessable|string_too_long|max_tokens_exceeded)$/, 400],
  [/^authentication$/, 401],
  [/^(payment_required|token_limit_exceeded)$/, 402],
  [/^permission_denied$/, 403],
  [/^not_found$/, 404],
  [/^payload_too_large$/, 413],
  [/^rate_limit_exceeded$/, 429],
  [/^provider_overloaded$/, 503],
];

/** An endpoint's error, parsed from a response body that is nested JSON, flat JSON, plain text or HTML. */
export class ModelApiError extends Error {
  /** The status that the body implies, which can differ from the response's `httpStatus`. */
  readonly status: number;
  readonly isHtml: boolean;
  readonly headers?: Headers;

  constructor(httpStatus: number, body: unknown, headers?: Headers) {
    const error = nestedErrorSchema.safeParse(body).data?.error ?? body;
    const outer = errorDetailSchema.parse(body);
    const { message, code, type, metadata, error_type } = errorDetailSchema.parse(error);
    const errorType = outer.error_type ?? error_type ?? metadata?.error_type;
    const names = [...new Set([errorType, code, type])].filter((name) => typeof name === "string");
    const description = message ?? outer.message ?? describeResponseBody(error);
    const parts = [httpStatus, description, metadata?.raw, names.length > 0 && `(${names.join(", ")})`];
    super(parts.filter(Boolean).join(" "));
    this.status =
      findHttpStatusByErrorName(errorType) ?? (httpStatus >= 400 ? httpStatus : inferHttpStatusFromErrorCode(code));
    this.isHtml = typeof body === "string" && /^\s*</.test(body);
    this.headers = headers;
  }
}

export function hasErrorField(body: unknown): boolean {
  return Boolean(nestedErrorSchema.safeParse(body).data?.error);
}

/** Parses the body of a response with status 200. Throws if it contains an error or does not match `schema`. */
export function parseModelResponseBody<T>(schema: z.ZodType<T>, body: unknown): T {
  if (hasErrorField(body)) throw new ModelApiError(200, body);
  const parsed = schema.safeParse(body);
  if (parsed.success) return parsed.data;
  throw new Error(`the response is not a model reply: ${describeResponseBody(body)}`);
}

/** Formats `body` for an error message. An HTML page is reduced to its title. */
function describeResponseBody(body: unknown): string {
  if (body === undefined || body === "") return "an empty body";
  if (typeof body !== "string") return JSON.stringify(body);
  const title = /<title>([^<]+)/i.exec(body)?.[1];
  return title ? `a web page titled "${title.trim()}"` : body;
}

function findHttpStatusByErrorName(errorName = ""): number | undefined {
  return STATUS_BY_ERROR_NAME.find(([pattern]) => pattern.test(errorName))?.[1];
}

function inferHttpStatusFromErrorCode(code: string | number | undefined): number {
  if (code === "invalid_api_key") return 401;
  const status = Number(code);
  return status >= 400 && status < 600 ? status : (findHttpStatusByErrorName(String(code)) ?? 500);
}
