import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { InputError } from "../util/errors.ts";
import { findExecutablesOnPath } from "../util/executables.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import type { HarborSettings } from "./settings.ts";

/** The oldest release that has the internals which python/ uses. */
const MIN_VERSION = "0.26";
const INSTALL_HINT = `run \`uv tool install 'harbor>=${MIN_VERSION}'\`, or set LORIMER_HARBOR to its executable`;

const DESCRIBE_SCRIPT = `import importlib.metadata, json, os, sys
prefixes = [sys.prefix, sys.base_prefix, os.path.realpath(sys.base_prefix)]
print(json.dumps({"version": importlib.metadata.version("harbor"), "prefixes": prefixes}))`;

const descriptionSchema = z.object({ version: z.string(), prefixes: z.array(z.string()) });

/** Harbor on this machine. `prefixes` are the directories that its Python is installed in. */
type HarborInstallation = z.infer<typeof descriptionSchema> & { python: string };

/** Disables Harbor's telemetry and LiteLLM's download of prices. */
export const TELEMETRY_DISABLED_ENV = { HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True" };

const COMMON_VARIABLES = /^(PATH|HOME|USER|LANG|LC_\w+|XDG_\w+|SSL_CERT_\w+|REQUESTS_CA_BUNDLE)$/;
const PROXY_VARIABLES = /^(https?|no|all)_proxy$/i;
/** Most backends read variables that start with their own name. These are the others. */
const BACKEND_VARIABLES: Record<string, RegExp> = {
  docker: /^(DOCKER_|BUILDX_|SSH_AUTH_SOCK$)/,
  podman: /^(DOCKER_|CONTAINERS?_|PODMAN_)/,
  ec2: /^AWS_/,
  gke: /^(CLOUDSDK_|KUBECONFIG$|GCP_PROJECT$|GOOGLE_(CLOUD_PROJECT|APPLICATION_CREDENTIALS)$)/,
};

let installation: Promise<HarborInstallation> | undefined;

/** Throws InputError, with the fix, if Harbor is missing or older than MIN_VERSION. */
export function findHarborInstallation(): Promise<HarborInstallation> {
  installation ??= inspectHarborInstallation();
  return installation;
}

export function resolveHarborPythonFile(file: string): string {
  return resolvePackagePath("recipe", "harbor", "python", file);
}

/** Selects only the variables that Harbor needs, because a task can copy any of them into its container. */
export function buildHarborEnv(
  { environment, passEnv }: Pick<HarborSettings, "environment" | "passEnv">,
  env = process.env,
): Record<string, string> {
  const prefix = `${environment.toUpperCase().replaceAll("-", "_")}_`;
  const isForwardedVariable = (name: string) =>
    [COMMON_VARIABLES, PROXY_VARIABLES, BACKEND_VARIABLES[environment]].some((pattern) => pattern?.test(name)) ||
    name.startsWith(prefix) ||
    passEnv.includes(name);
  const entries = Object.entries(env).filter(([name]) => isForwardedVariable(name));
  return { ...Object.fromEntries(entries), ...TELEMETRY_DISABLED_ENV, PYTHONDONTWRITEBYTECODE: "1" };
}

async function inspectHarborInstallation(): Promise<HarborInstallation> {
  const executable = process.env.LORIMER_HARBOR || findExecutablesOnPath("harbor")[0];
  if (!executable || !existsSync(executable)) throw new InputError(`Harbor is not installed: ${INSTALL_HINT}`);
  const python = join(dirname(realpathSync(executable)), "python");
  const { execa } = await import("execa");
  const { stdout, failed } = await execa(python, ["-I", "-c", DESCRIBE_SCRIPT], { reject: false });
  if (failed) throw new InputError(`${executable} is not in a virtual environment that has Harbor: ${INSTALL_HINT}`);
  const description = descriptionSchema.parse(JSON.parse(stdout));
  if (description.version.localeCompare(MIN_VERSION, "en", { numeric: true }) < 0) {
    throw new InputError(`Harbor ${description.version} is older than ${MIN_VERSION}: ${INSTALL_HINT}`);
  }
  return { ...description, python };
}
