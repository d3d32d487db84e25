import { buildHarborEnv, findHarborInstallation, resolveHarborPythonFile } from "../../harbor/installation.ts";
import { DEFAULT_HARBOR_SETTINGS } from "../../harbor/settings.ts";
import { InputError } from "../../util/errors.ts";

/** Throws InputError if Harbor is missing, or the backend lacks its package, its key or its engine. */
export async function assertHarborBackendReady(settings = DEFAULT_HARBOR_SETTINGS): Promise<void> {
  const { environment, environmentKwargs } = settings;
  const { python } = await findHarborInstallation();
  const { execa } = await import("execa");
  const options = { env: buildHarborEnv(settings), extendEnv: false, reject: false, timeout: 60_000 };
  const input = JSON.stringify(environmentKwargs);
  const [harbor, compose] = await Promise.all([
    execa(python, [resolveHarborPythonFile("lorimer_trial.py"), environment], { ...options, input }),
    environment === "docker" ? execa("docker", ["compose", "version"], options) : null,
  ]);
  if (harbor.failed) throw new InputError(`--environment ${environment}: ${harbor.stderr.trim()}`);
  if (compose?.failed) throw new InputError("Harbor needs `docker compose`: install that plugin");
}
