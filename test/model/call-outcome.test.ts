import { expect, it } from "vitest";
import { createReportedRejectionOrThrow } from "../../recipe/model/call-outcome.ts";
import { PauseError } from "../../recipe/util/errors.ts";

function getReportedOutcome(status: number | null, reason: string): string {
  try {
    return createReportedRejectionOrThrow({ status, reason }, { messages: [{ role: "user", content: "hello" }] })
      .problem;
  } catch (error) {
    expect(error.message).toBe(reason);
    return error instanceof PauseError ? "pause" : `void (${error.source})`;
  }
}

it.each([
  [400, "invalid schema", "bad-request"],
  [400, "prompt is too long", "context-overflow"],
  [400, "API key not valid", "pause"],
  [401, "no", "pause"],
  [402, "no", "pause"],
  [403, "no", "void (server)"],
  [404, "no", "void (server)"],
  [408, "no", "void (server)"],
  [413, "no", "context-overflow"],
  [429, "no", "void (provider)"],
  [429, "insufficient_quota", "pause"],
  [503, "no", "void (server)"],
  [null, "connection reset", "void (provider)"],
])("maps a reported status %s with the reason %j to %s", (status, reason, expected) => {
  expect(getReportedOutcome(status, reason)).toBe(expected);
});
