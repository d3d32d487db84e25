import { PauseError, VoidError } from "../util/errors.ts";
import { ModelApiError } from "./api-error.ts";
import type { ChatRejection, ChatRequest } from "./chat.ts";
import { type CallFailure, classifyModelCallFailure, isTransientFailure } from "./failure.ts";
import { type Attribution, decideFailureAction } from "./failure-policy.ts";

/** A call's final failure and its attribution. `kind` and `reason` may be those of a control. */
export interface AttributedFailure extends CallFailure {
  attribution: Attribution;
}

/** Returns the rejection that the sender is given, or throws PauseError or VoidError with `errorMessage`. */
export function createRejectionOrThrow(failure: AttributedFailure, errorMessage: string): ChatRejection {
  const { attribution, kind, reason } = failure;
  if (attribution === "pause") throw new PauseError(errorMessage);
  if (attribution === "void") {
    throw new VoidError(isTransientFailure(failure) && kind !== "server" ? "provider" : "server", errorMessage);
  }
  const isOverflow = kind === "context-overflow" || kind === "prompt-truncated";
  return { kind: "rejected", problem: isOverflow ? "context-overflow" : "bad-request", reason };
}

/** As `createRejectionOrThrow`, for a call that an agent made itself. `status` is null if no response arrived. */
export function createReportedRejectionOrThrow(
  { status, reason }: { status: number | null; reason: string },
  request: ChatRequest,
): ChatRejection {
  const { kind } = classifyModelCallFailure(status ? new ModelApiError(status, reason) : reason, request, null);
  const action = decideFailureAction({
    subject: "reported-request",
    trials: [{ experiment: "subject", result: "failed", failure: { kind, reason } }],
  });
  return createRejectionOrThrow({ kind, reason, attribution: action.kind as Attribution }, reason);
}
