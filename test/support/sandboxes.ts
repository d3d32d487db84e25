import { onTestFinished, vi } from "vitest";
import { openBubblewrapSandbox } from "../../recipe/sandbox/bubblewrap/sandbox.ts";
import { openDockerSandbox } from "../../recipe/sandbox/docker/sandbox.ts";
import type { Sandbox, SandboxExecOptions, SandboxKind, SandboxSpec } from "../../recipe/sandbox/sandbox.ts";
import { createNonAsciiTempDirectory, NEVER_ABORTED_SIGNAL, TEST_IMAGE } from "./packages.ts";

export function waitUntilPasses(assertion: () => unknown): Promise<unknown> {
  return vi.waitFor(assertion, { timeout: 60_000, interval: 200 });
}

export function createSandboxSpec(overrides: Partial<SandboxSpec> = {}): SandboxSpec {
  const scratchDir = createNonAsciiTempDirectory();
  return { mounts: [], workdir: "/tmp", env: {}, network: false, scratchDir, ...overrides };
}

/** Returns a function that runs commands in `sandbox`, which is closed when the test finishes. */
export function createCommandRunner(sandbox: Sandbox) {
  onTestFinished(() => sandbox.close());
  return (command: string, options: Partial<SandboxExecOptions> = {}) =>
    sandbox.exec(command, { signal: NEVER_ABORTED_SIGNAL, ...options });
}

/** Opens a sandbox with a writable /tmp, and returns its command runner. */
export async function openTestSandbox(kind: SandboxKind, overrides: Partial<SandboxSpec> = {}) {
  const mounts = [{ source: createNonAsciiTempDirectory(), target: "/tmp", writable: true }];
  const spec = { ...createSandboxSpec({ mounts, ...overrides }), image: TEST_IMAGE ?? "" };
  return createCommandRunner(await (kind === "docker" ? openDockerSandbox(spec) : openBubblewrapSandbox(spec)));
}
