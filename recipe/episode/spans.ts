import { type Attributes, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, type SpanExporter, TracerProvider } from "@opentelemetry/sdk-trace";
import { sumInputAndOutputTokens } from "../model/usage.ts";
import { getErrorMessage } from "../util/errors.ts";
import { createSecretRedactor, findSecretEnvVariables } from "../util/redaction.ts";
import type { Episode } from "./episode.ts";
import type { TraceDestination, Tracer } from "./tracing.ts";
import type { TrajectoryStep } from "./trajectory.ts";

const MAX_QUEUED_SPANS = 50_000;
const MAX_ATTRIBUTE_CHARS = 2_000;

interface SpanData {
  name: string;
  kind?: SpanKind;
  attributes: Attributes;
  error: unknown;
  /** Milliseconds since the epoch, as is `endMs`. */
  startMs: number;
  endMs: number;
}

/** Spans are derived from the finished trajectory, so every runner produces the same ones. */
export function createTracer({ encoding, ...exporterOptions }: TraceDestination): Tracer {
  let firstError: unknown;
  const otlpExporter = new (encoding === "json" ? JsonExporter : ProtobufExporter)(exporterOptions);
  const exporter: SpanExporter = {
    export: (spans, onResult) =>
      otlpExporter.export(spans, (result) => {
        firstError ??= result.error;
        onResult(result);
      }),
    shutdown: () => otlpExporter.shutdown(),
  };
  const provider = new TracerProvider({
    resource: resourceFromAttributes({ "service.name": "lorimer" }).merge(
      detectResources({ detectors: [envDetector] }),
    ),
    spanProcessors: [new BatchSpanProcessor({ exporter, maxQueueSize: MAX_QUEUED_SPANS })],
  });
  const tracer = provider.getTracer("lorimer");
  const redactSecrets = createSecretRedactor(findSecretEnvVariables(process.env));
  const redactAndTruncateAttribute = <T>(value: T) =>
    typeof value === "string" ? redactSecrets(value).slice(0, MAX_ATTRIBUTE_CHARS) : value;

  /** Returns the context for the span's children. */
  const emitSpan = (data: SpanData, tags: Attributes, parent = ROOT_CONTEXT) => {
    const span = tracer.startSpan(data.name, { kind: data.kind, startTime: new Date(data.startMs) }, parent);
    for (const [key, value] of Object.entries(data.attributes))
      span.setAttributes({ [key]: redactAndTruncateAttribute(value) });
    if (data.error)
      span.setStatus({ code: SpanStatusCode.ERROR, message: redactAndTruncateAttribute(String(data.error)) });
    span.setAttributes(tags).end(new Date(data.endMs));
    return trace.setSpan(parent, span);
  };

  return {
    enqueueEpisodeSpans(episode, tags) {
      const agentStartMs = Date.now() - episode.seconds * 1000;
      const children = (episode.trajectory?.steps ?? []).flatMap((step) => buildStepSpans(step, agentStartMs));
      const startMs = children.reduce((earliest, child) => Math.min(earliest, child.startMs), agentStartMs);
      const parent = emitSpan(buildEpisodeSpan(episode, startMs), tags);
      for (const child of children) emitSpan(child, tags, parent);
    },
    async close() {
      await provider.shutdown().catch((error) => {
        firstError ??= error;
      });
      return firstError ? `some traces were not delivered: ${redactSecrets(getErrorMessage(firstError))}` : null;
    },
  };
}

function buildEpisodeSpan({ reward, outcome, failureClass, usage, error }: Episode, startMs: number): SpanData {
  const attributes = {
    "lorimer.reward": reward,
    "lorimer.outcome": outcome,
    "lorimer.failure_class": failureClass ?? undefined,
    "lorimer.tokens": sumInputAndOutputTokens(usage),
    "lorimer.usd": usage.usd ?? undefined,
  };
  return { name: "episode", attributes, error, startMs, endMs: Date.now() };
}

/** Returns one span for a model call, one for each command that was run, and none for any other `step`. */
function buildStepSpans(step: TrajectoryStep, defaultStartMs: number): SpanData[] {
  if (step.source !== "agent") return [];
  const { metrics, extra } = step;
  const startMs = Date.parse(step.timestamp ?? "") || defaultStartMs;
  const commonFields = { startMs, endMs: startMs + (Number(extra?.duration_ms) || 0), error: extra?.error };
  if (step.llm_call_count !== 0) {
    const attributes = {
      "gen_ai.operation.name": "chat",
      "gen_ai.request.model": step.model_name,
      "gen_ai.usage.input_tokens": metrics?.prompt_tokens,
      "gen_ai.usage.output_tokens": metrics?.completion_tokens,
    };
    return [{ ...commonFields, name: "chat", kind: SpanKind.CLIENT, attributes }];
  }
  // A step without a duration is an assistant message that the harness wrote itself.
  if (extra?.duration_ms === undefined) return [];
  return (step.tool_calls ?? []).map((call) => ({
    ...commonFields,
    name: "exec",
    attributes: {
      "lorimer.command": String(call.arguments.command),
      "process.exit.code": typeof extra.exit_code === "number" ? extra.exit_code : undefined,
    },
  }));
}
