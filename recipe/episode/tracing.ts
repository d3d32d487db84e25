import { InputError } from "../util/errors.ts";
import type { Episode } from "./episode.ts";

export interface Tracer {
  /** Queues the spans of a finished episode. Never throws or waits. */
  enqueueEpisodeSpans(episode: Episode, tags: Record<string, string>): void;
  /** Flushes the queue. Returns a warning if any export failed, otherwise null. */
  close(): Promise<string | null>;
}

/** Without `url`, the exporter reads the `OTEL_EXPORTER_OTLP_*` variables itself. */
export interface TraceDestination {
  encoding: "protobuf" | "json";
  url?: string;
  headers?: Record<string, string>;
}

/** The attributes that every span of an episode carries. */
export function buildEpisodeSpanAttributes(episode: {
  campaign: string;
  candidate: string;
  task: string;
  trial: string;
  logsPath: string;
}): Record<string, string> {
  return {
    "lorimer.campaign": episode.campaign,
    "lorimer.candidate": episode.candidate,
    "tb.task": episode.task,
    "tb.trial": episode.trial,
    "tb.logs_path": episode.logsPath,
  };
}

/** Returns null, without loading the OpenTelemetry SDK, unless the environment enables tracing. */
export async function createTracerIfEnabled(): Promise<Tracer | null> {
  const destination = resolveTraceDestination(process.env);
  if (!destination) return null;
  const { createTracer } = await import("./spans.ts");
  return createTracer(destination);
}

export function resolveTraceDestination(env: NodeJS.ProcessEnv): TraceDestination | null {
  if (env.OTEL_SDK_DISABLED?.toLowerCase() === "true" || env.OTEL_TRACES_EXPORTER === "none") return null;
  const endpointVariable = findOtlpEnvVariableName(env, "ENDPOINT");
  if (endpointVariable) {
    const protocolVariable = findOtlpEnvVariableName(env, "PROTOCOL");
    const protocol = protocolVariable ? env[protocolVariable]?.trim() : "http/protobuf";
    if (protocol !== "http/protobuf" && protocol !== "http/json") {
      throw new InputError(
        `${protocolVariable} is "${protocol}", but only HTTP is supported. Set it to http/protobuf or http/json, and ${endpointVariable} to the collector's HTTP port (usually 4318)`,
      );
    }
    readHttpUrlFromEnv(env, endpointVariable);
    return { encoding: protocol === "http/json" ? "json" : "protobuf" };
  }
  const token = env.LOGFIRE_TOKEN?.trim();
  if (!token) return null;
  const region = /^pylf_v\d+_eu_/.test(token) ? "eu" : "us";
  const baseUrl = env.LOGFIRE_BASE_URL
    ? readHttpUrlFromEnv(env, "LOGFIRE_BASE_URL")
    : `https://logfire-${region}.pydantic.dev`;
  return { encoding: "protobuf", url: `${baseUrl}/v1/traces`, headers: { Authorization: token } };
}

/** Returns the name of the variable that defines `setting`. The trace-specific one takes precedence. */
function findOtlpEnvVariableName(env: NodeJS.ProcessEnv, setting: string): string | undefined {
  const names = [`OTEL_EXPORTER_OTLP_TRACES_${setting}`, `OTEL_EXPORTER_OTLP_${setting}`];
  return names.find((name) => env[name]?.trim());
}

/** Throws if the variable `name` is not an HTTP URL: the SDK would ignore it and export to its default endpoint. */
function readHttpUrlFromEnv(env: NodeJS.ProcessEnv, name: string): string {
  const url = env[name]?.trim() ?? "";
  if (/^https?:\/\//i.test(url) && URL.canParse(url)) return url.replace(/\/+$/, "");
  throw new InputError(`${name} must be a URL that starts with http:// or https://`);
}
