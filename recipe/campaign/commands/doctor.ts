import { listArmNames, loadArm } from "../../arm/arm.ts";
import { findHarborInstallation } from "../../harbor/installation.ts";
import { createModelGateway } from "../../model/gateway.ts";
import { assertHarborBackendReady } from "../../runner/harbor/preflight.ts";
import { findSandboxProblems } from "../../sandbox/preflight.ts";
import type { SandboxKind } from "../../sandbox/sandbox.ts";
import { assertNoProblems, getErrorMessage, InputError, PauseError } from "../../util/errors.ts";
import { formatToolVersions } from "../../util/format.ts";
import { assertApiKeySet, NO_MODEL_MESSAGE, resolveModelEndpoints } from "../endpoints.ts";
import type { Settings } from "../settings.ts";

export interface DoctorCheck {
  name: string;
  /** A campaign on the default suite cannot run without it. */
  required: boolean;
  ok: boolean;
  /** What was found, or each problem with its fix. */
  detail: string;
}

/** Checks this machine. With `call`, the model too, by one small call. */
export function runDoctorChecks(options: {
  settings: Settings;
  call: boolean;
  signal: AbortSignal;
}): Promise<DoctorCheck[]> {
  const isLinux = process.platform === "linux";
  const checks = [
    runDoctorCheck("bubblewrap", isLinux, () => checkSandboxAvailable("bubblewrap", "starts a sandbox")),
    runDoctorCheck("Docker", !isLinux, () => checkSandboxAvailable("docker", "the engine answers")),
    ...listArmNames().map((name) =>
      runDoctorCheck(`arm ${name}`, name === "git", () => checkArmTools(name, options.signal)),
    ),
    runDoctorCheck("Harbor", false, async () => {
      await assertHarborBackendReady();
      return `harbor ${(await findHarborInstallation()).version}`;
    }),
  ];
  if (options.call)
    checks.push(runDoctorCheck("model", true, () => checkModelResponds(options.settings, options.signal)));
  return Promise.all(checks);
}

async function checkSandboxAvailable(kind: SandboxKind, successMessage: string): Promise<string> {
  assertNoProblems(await findSandboxProblems(kind));
  return successMessage;
}

async function checkArmTools(name: string, signal: AbortSignal): Promise<string> {
  const arm = await loadArm(name);
  if (arm.brokeredTool) {
    const { findArmProblems } = await import("../../vc/reference/check.ts");
    assertNoProblems(await findArmProblems(arm, signal));
  }
  return formatToolVersions(arm.versions);
}

async function checkModelResponds(settings: Settings, signal: AbortSignal): Promise<string> {
  const { target } = resolveModelEndpoints(settings, {});
  if (!target) throw new InputError(NO_MODEL_MESSAGE);
  assertApiKeySet(target, "target");
  await createModelGateway({
    endpoint: target,
    retryTimeoutSec: 1,
    requestTimeoutSec: settings.requestTimeout,
  }).checkModelEndpointHealth(signal);
  return `${target.model} answers at ${target.baseUrl}`;
}

/** `check` returns a description of what it found, or throws the problem. */
async function runDoctorCheck(name: string, required: boolean, check: () => Promise<string>): Promise<DoctorCheck> {
  try {
    return { name, required, ok: true, detail: await check() };
  } catch (error) {
    if (!(error instanceof InputError || error instanceof PauseError)) throw error;
    return { name, required, ok: false, detail: getErrorMessage(error) };
  }
}
