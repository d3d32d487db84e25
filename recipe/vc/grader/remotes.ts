import { TRUNK_BRANCH } from "../../arm/workspace.ts";
import { collectReachableCommits } from "../repository/objects.ts";
import { BRANCH_REF_PREFIX, ORIGIN_DIR, ORIGIN_REMOTE, ORIGIN_URL, TRACKING_REF_PREFIX } from "../repository/state.ts";
import { escapeReportText, type GradingInput, type StateMismatch } from "./mismatch.ts";
import { isToolInternalRefOrSetting } from "./tool-metadata.ts";

/** Checks the remote repositories, the remote-tracking refs and the configured URLs. */
export function* findRemoteMismatches(input: GradingInput): Generator<StateMismatch> {
  const hasOrigin = input.expected.remoteRefs.size > 0;
  for (const name of input.actual.remoteNames) {
    if (!hasOrigin || name !== ORIGIN_DIR) yield ["REMOTE_WRONG", `a remote ${escapeReportText(name)} was made`];
  }
  if (hasOrigin) {
    yield* findOriginRefMismatches(input);
    yield* findTrackingRefMismatches(input);
  }
  yield* findRemoteUrlMismatches(input, hasOrigin ? [`remote.${ORIGIN_REMOTE}.url=${ORIGIN_URL}`] : []);
}

function* findOriginRefMismatches({ start, expected, actual }: GradingInput): Generator<StateMismatch> {
  for (const [ref, { id }] of expected.remoteRefs) {
    const isProtected = start.remoteRefs.get(ref)?.id === id;
    const value = actual.remote?.refs.get(ref);
    if (value && value === (isProtected ? id : actual.refs.get(ref))) continue;
    yield [
      "REMOTE_WRONG",
      `the remote's ${ref} should ${isProtected ? "have been left alone" : "be at the local tip"}`,
    ];
  }
  for (const [ref, value] of actual.remote?.refs ?? []) {
    if (expected.remoteRefs.has(ref) || (ref === "HEAD" && value === `ref: ${BRANCH_REF_PREFIX}${TRUNK_BRANCH}`)) {
      continue;
    }
    yield ["REMOTE_WRONG", `the remote's ${escapeReportText(ref)} should not be ${escapeReportText(value)}`];
  }
}

/** Fetching is always allowed, so a tracking ref may point to any commit that the remote had at the start or has now. */
function* findTrackingRefMismatches({ start, expected, actual }: GradingInput): Generator<StateMismatch> {
  const startCommits = collectReachableCommits(start.remoteRefs.values());
  const actualRefs = actual.refs.keys().filter((ref) => ref.startsWith(TRACKING_REF_PREFIX));
  for (const ref of new Set([...start.trackingRefs.keys(), ...actualRefs])) {
    const value = actual.refs.get(ref) ?? "";
    const remoteRef = BRANCH_REF_PREFIX + ref.slice(TRACKING_REF_PREFIX.length);
    const isRemoteCommit = startCommits.has(value) || value === actual.remote?.refs.get(remoteRef);
    const isDefaultBranchRef = ref === `${TRACKING_REF_PREFIX}HEAD` && value.startsWith(`ref: ${TRACKING_REF_PREFIX}`);
    if (isDefaultBranchRef || (expected.remoteRefs.has(remoteRef) && isRemoteCommit)) continue;
    yield ["REMOTE_WRONG", `${escapeReportText(ref)} does not match the remote`];
  }
}

function* findRemoteUrlMismatches({ actual }: GradingInput, expectedLines: string[]): Generator<StateMismatch> {
  if (!actual.config) return;
  const actualLines = actual.config.filter((line) => /^remote\..*\.(push)?url=/.test(line));
  for (const line of actualLines) {
    if (expectedLines.includes(line) || isToolInternalRefOrSetting(line, actual.tools)) continue;
    yield ["REMOTE_WRONG", `the setting ${escapeReportText(line)} should not be there`];
  }
  for (const line of expectedLines) {
    if (!actualLines.includes(line)) yield ["REMOTE_WRONG", `the setting ${line} is gone`];
  }
}
