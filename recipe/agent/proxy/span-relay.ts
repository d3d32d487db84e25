import { unescape as percentDecode } from "node:querystring";
import { resolveTraceDestination } from "../../episode/tracing.ts";
import { maskSecretBytes, type Secrets } from "../../util/redaction.ts";
import type { Route } from "./relay.ts";

const PROTOBUF_CONTENT_TYPE = "application/x-protobuf";
const EXPORT_TIMEOUT_MS = 10_000;

interface SpanRelay {
  /** The value for OTEL_RESOURCE_ATTRIBUTES. */
  resourceAttributes: string;
  route: Route;
}

/**
 * Forwards an installed agent's own spans to the user's collector, so that the collector's token
 * stays out of the container. Returns null when tracing is off.
 */
export function createSpanRelay(tags: Record<string, string>, secrets: Secrets): SpanRelay | null {
  const collector = resolveOtlpCollectorEndpoint(process.env);
  if (!collector) return null;
  const forwardSpansToCollector: Route = async (body) => {
    await fetch(collector.url, {
      method: "POST",
      headers: { ...collector.headers, "content-type": PROTOBUF_CONTENT_TYPE },
      body: maskSecretBytes(body, secrets),
      signal: AbortSignal.timeout(EXPORT_TIMEOUT_MS),
    }).then(
      (response) => response.body?.cancel(),
      // A collector that is down must not cost the agent its time in retries.
      () => {},
    );
    return { status: 200, type: PROTOBUF_CONTENT_TYPE, body: "" };
  };
  const pairs = Object.entries(tags).map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return { resourceAttributes: pairs.join(), route: forwardSpansToCollector };
}

/** The SDK's exporter takes spans, not bytes, so the standard variables are parsed again here. */
function resolveOtlpCollectorEndpoint(env: NodeJS.ProcessEnv): { url: string; headers?: object } | null {
  const destination = resolveTraceDestination(env);
  if (!destination) return null;
  if (destination.url) return { ...destination, url: destination.url };
  const baseUrl = env.OTEL_EXPORTER_OTLP_ENDPOINT?.trim().replace(/\/$/, "");
  const pairs = `${env.OTEL_EXPORTER_OTLP_HEADERS ?? ""},${env.OTEL_EXPORTER_OTLP_TRACES_HEADERS ?? ""}`;
  const headers = [...pairs.matchAll(/([^\s,=]+)\s*=([^,]*)/g)].map(([, name, value = ""]) => [
    name,
    percentDecode(value.trim()),
  ]);
  return {
    url: env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT?.trim() || `${baseUrl}/v1/traces`,
    headers: Object.fromEntries(headers),
  };
}
