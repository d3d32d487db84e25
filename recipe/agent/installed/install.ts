import { readFileSync } from "node:fs";
import { join } from "node:path";
import { resolveHarborPythonFile } from "../../harbor/installation.ts";
import { runSetupCommand, SETUP_COMMAND_TIMEOUT_SEC, type TaskEnvironment } from "../../task/environment.ts";
import { PauseError, VoidError } from "../../util/errors.ts";
import type { AgentOptions } from "../agent.ts";
import type { InstalledAgentSpec } from "./agent.ts";
import {
  BUNDLE_MOUNT_PATH,
  type BundleSpec,
  ensureAgentPackageBundle,
  ensureBundleArchive,
  getBundleCacheDirectory,
  MIN_PYTHON_VERSION,
  type Requirements,
} from "./bundle.ts";
import { resolveAgentFlags } from "./flags.ts";

/** In the container. Holds `python3`, `bundle/`, the scripts and the job. */
export const INSTALL_DIR = "/opt/lorimer";

const PRINT_PYTHON_VERSION = `import sys, ssl, sqlite3, tomllib
if sys.version_info >= (${MIN_PYTHON_VERSION.split(".").join()}): print("%d.%d" % sys.version_info[:2])`;
const PRINT_PLATFORM = `echo "platform $(uname -m) $(ls /lib/ld-musl* >/dev/null 2>&1 && echo musl || echo gnu)" \
  "$(python3 -I -c '${PRINT_PYTHON_VERSION}' 2>/dev/null)"`;

/** The exit code of check_imports.py for packages that would fail in any image. */
const BROKEN_BUNDLE_EXIT_CODE = 78;

/** The agent's packages are incompatible with each other, which is neither the task's nor the harness's fault. */
export class BrokenBundleError extends PauseError {}

/** Bundles that some container has imported. A later import failure is the task's fault. */
const verifiedBundleDirs = new Set<string>();

export async function installAgent(
  spec: InstalledAgentSpec,
  environment: TaskEnvironment,
  { harness, agentKwargs, signal }: AgentOptions,
): Promise<void> {
  const flags = resolveAgentFlags(spec, harness.files, agentKwargs);
  const requirements = spec.getPythonRequirements(await spec.resolveAgentVersion(), flags);
  const bundleDir = join(
    getBundleCacheDirectory(),
    await installAgentBundleInContainer(environment, requirements, signal),
  );
  const copyPythonScriptToContainer = (file: string) =>
    environment.writeFile(`${INSTALL_DIR}/${file}`, readFileSync(resolveHarborPythonFile(file)), signal);
  await Promise.all(["relay.py", spec.launcher].map(copyPythonScriptToContainer));
  if (verifiedBundleDirs.has(bundleDir)) return;

  // No harness has touched the container yet. Any other failure is reported when the agent starts.
  await copyPythonScriptToContainer("check_imports.py");
  const { exitCode, stderr } = await environment.exec(
    `cd / && ${INSTALL_DIR}/python3 -IS ${INSTALL_DIR}/check_imports.py ${INSTALL_DIR}/${spec.launcher} ${INSTALL_DIR}/bundle/packages`,
    { signal, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC },
  );
  if (exitCode === 0) verifiedBundleDirs.add(bundleDir);
  if (exitCode !== BROKEN_BUNDLE_EXIT_CODE || verifiedBundleDirs.has(bundleDir)) return;
  const cause = stderr.trim().split("\n").at(-1)?.slice(0, 1000);
  throw new BrokenBundleError(
    `${spec.name} cannot be imported as it was installed: ${cause}. To install it again, delete ${bundleDir}*. For a Git ref, set UV_EXCLUDE_NEWER to a date on which its dependencies were compatible`,
  );
}

/** Links the mounted bundle into INSTALL_DIR, or uploads it if it is not mounted. Returns the bundle's name. */
async function installAgentBundleInContainer(
  { execAsRoot, writeFile }: TaskEnvironment,
  requirements: Requirements,
  signal: AbortSignal,
): Promise<string> {
  const output = await runSetupCommand(execAsRoot, `mkdir -p ${INSTALL_DIR}; ${PRINT_PLATFORM}`, {
    action: "detect the container's platform",
    signal,
  });
  const [, arch, libc, python] = /^platform (\w+) (gnu|musl) (\S*)/m.exec(output) ?? [];
  if (!arch) throw new VoidError("task", `cannot parse the container's platform from: ${output}`);
  const bundle = await ensureAgentPackageBundle({
    ...requirements,
    arch,
    libc: libc as BundleSpec["libc"],
    python: python || null,
  });
  const mountedDir = `${BUNDLE_MOUNT_PATH}/${bundle}`;
  const interpreter = python ? `$(python3 -I -c 'import sys; print(sys.executable)')` : "bundle/python/bin/python3";
  const linkPython = `ln -sfn ${interpreter} ${INSTALL_DIR}/python3`;
  const { exitCode } = await execAsRoot(
    `test -d ${mountedDir} && ${linkPython} && ln -sfn ${mountedDir} ${INSTALL_DIR}/bundle`,
    { signal, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC },
  );
  if (exitCode !== 0) {
    await writeFile(`${INSTALL_DIR}/bundle.tgz`, { hostPath: await ensureBundleArchive(bundle) }, signal);
    const unpack = `${linkPython} && cd ${INSTALL_DIR} && tar -xzof bundle.tgz && rm bundle.tgz && mv ${bundle} bundle`;
    await runSetupCommand(execAsRoot, unpack, { action: "unpack the agent", signal });
  }
  return bundle;
}
