import { expect, test } from "vitest";
import { explainBubblewrapFailure } from "../../recipe/sandbox/preflight.ts";

test("explains how to install bubblewrap, and how to allow user namespaces", () => {
  expect(explainBubblewrapFailure("bubblewrap did not start: line 1: exec: bwrap: not found")).toContain(
    "apt-get install",
  );
  expect(explainBubblewrapFailure("bwrap: setting up uid map: Permission denied")).toContain("apparmor_parser");
  expect(explainBubblewrapFailure("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted")).toContain("Ubuntu");
});
