import { expect, test } from "vitest";
import { resolveTraceDestination } from "../../recipe/episode/tracing.ts";

const ENABLED_ENV = { OTEL_EXPORTER_OTLP_ENDPOINT: "http://collector.invalid" };

test.each([
  { OTEL_EXPORTER_OTLP_ENDPOINT: " ", LOGFIRE_TOKEN: "" },
  { ...ENABLED_ENV, OTEL_SDK_DISABLED: "true" },
  { ...ENABLED_ENV, OTEL_TRACES_EXPORTER: "none" },
])("tracing is disabled with %j", (env) => {
  expect(resolveTraceDestination(env)).toBeNull();
});

test("rejects the grpc protocol and an endpoint without a scheme", () => {
  expect(() => resolveTraceDestination({ ...ENABLED_ENV, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" })).toThrow(/grpc/);
  expect(() => resolveTraceDestination({ OTEL_EXPORTER_OTLP_ENDPOINT: "host:4318" })).toThrow(/http/);
});

test("a Logfire token selects its region", () => {
  expect(resolveTraceDestination({ LOGFIRE_TOKEN: "pylf_v1_eu_x" }).url).toContain("logfire-eu.");
});
