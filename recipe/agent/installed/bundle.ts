import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative } from "node:path";
import { withTempDirectory } from "../../sandbox/temp-directory.ts";
import { VoidError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { runCommandInProcessGroup } from "../../util/process-tree.ts";

/** Where the bundle cache is mounted in a container. */
export const BUNDLE_MOUNT_PATH = "/opt/lorimer-bundles";
/** pydantic-deep's own minimum. A container with an older Python gets BUNDLED_PYTHON_VERSION. */
export const MIN_PYTHON_VERSION = "3.11.5";
const BUNDLED_PYTHON_VERSION = "3.15";

/** What to install. All of it is hashed into the bundle's name, so any change makes a new bundle. */
export interface Requirements {
  /** Arguments of `uv pip install`. */
  packages: readonly string[];
  /** The text of a constraints file. Unlike `excludeNewer`, it works with any index. */
  constraints?: string;
  /** Excludes packages uploaded after this date, or after this commit's date. */
  excludeNewer?: string | RemoteCommit;
}

interface RemoteCommit {
  repository: string;
  commit: string;
}

export interface BundleSpec extends Requirements {
  arch: string;
  libc: "gnu" | "musl";
  /** The container's Python, such as "3.13"; null if it has no usable one. */
  python: string | null;
}

const pendingBuilds = new Map<string, Promise<void>>();

/** Holds only bundles, so it is safe to mount in containers. */
export function getBundleCacheDirectory(): string {
  const dir = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "lorimer", "agents");
  mkdirSync(dir, { recursive: true });
  return dir;
}

/**
 * Installs an agent on this machine for a container's platform, once. Returns the name of its
 * directory in the cache, which holds `packages/`, and `python/` if `spec.python` is null.
 */
export async function ensureAgentPackageBundle(spec: BundleSpec): Promise<string> {
  const name = computeHash([JSON.stringify(spec)]);
  await ensureCacheEntry(name, (path) => buildAgentPackageBundle(spec, path));
  return name;
}

/** Returns the path of a tarball of `bundle`, for an environment that cannot mount a host directory. */
export function ensureBundleArchive(bundle: string): Promise<string> {
  return ensureCacheEntry(`${bundle}.tar.gz`, (path) => runCommandInCacheDirectory("tar", "-czf", path, bundle));
}

/** Creates the entry atomically, as several drivers may build it at once. Returns its path. */
async function ensureCacheEntry(name: string, buildEntry: (path: string) => Promise<unknown>): Promise<string> {
  const cacheDir = getBundleCacheDirectory();
  const path = join(cacheDir, name);
  if (existsSync(path)) return path;
  await pendingBuilds.getOrInsertComputed(path, () =>
    withTempDirectory(async (tempDir) => {
      await buildEntry(join(tempDir, name));
      if (!existsSync(path)) renameSync(join(tempDir, name), path);
    }, dirname(cacheDir)).finally(() => pendingBuilds.delete(path)),
  );
  return path;
}

async function buildAgentPackageBundle(spec: BundleSpec, dir: string): Promise<void> {
  const { packages, constraints, excludeNewer, arch, libc, python } = spec;
  const pythonVersion = python ?? BUNDLED_PYTHON_VERSION;
  const platform = libc === "gnu" ? `${arch}-manylinux_2_28` : `${arch}-unknown-linux-musl`;
  const install = [
    ...["uv", "pip", "install", "--target", join(dir, "packages"), "--link-mode", "copy"],
    // Bytecode must be compiled by the same minor version of Python, which uv finds or downloads.
    ...["--python", `==${pythonVersion}.*,>=${MIN_PYTHON_VERSION}`, "--compile-bytecode"],
    ...["--python-platform", platform, "--only-binary", ":all:", ...packages],
  ];
  if (constraints) {
    writeFileSync(`${dir}.txt`, constraints);
    // uv splits this option at spaces, which the cache's absolute path may contain.
    install.push("--constraint", relative(getBundleCacheDirectory(), `${dir}.txt`));
  }
  if (typeof excludeNewer === "object") {
    const date = await fetchCommitDate(excludeNewer, `${dir}.git`);
    await runCommandInCacheDirectory(...install, "--exclude-newer", date).catch((error) => {
      // With an index that has no upload times, or a Python newer than `date`, only the latest packages resolve.
      if (!/No solution found|missing an upload date/.test(error.cause)) throw error;
      return runCommandInCacheDirectory(...install);
    });
  } else {
    await runCommandInCacheDirectory(...install, ...(excludeNewer ? ["--exclude-newer", excludeNewer] : []));
  }
  if (!python) await downloadPython(`cpython-${pythonVersion}-linux-${arch}-${libc}`, dir);
  await runCommandInCacheDirectory("chmod", "-R", "a+rX", dir);
}

async function downloadPython(build: string, bundleDir: string): Promise<void> {
  const downloadDir = `${bundleDir}-python`;
  await runCommandInCacheDirectory("uv", "python", "install", "--no-bin", "--install-dir", downloadDir, build);
  const entries = readdirSync(downloadDir, { withFileTypes: true });
  const installation = entries.find((entry) => entry.isDirectory() && entry.name.startsWith("cpython"));
  renameSync(join(downloadDir, installation?.name ?? build), join(bundleDir, "python"));
}

async function fetchCommitDate({ repository, commit }: RemoteCommit, gitDir: string): Promise<string> {
  await runCommandInCacheDirectory("git", "init", "-q", "--bare", gitDir);
  await runCommandInCacheDirectory("git", "--git-dir", gitDir, "fetch", "-q", "--depth", "1", repository, commit);
  const output = await runCommandInCacheDirectory("git", "--git-dir", gitDir, "log", "-1", "--format=time %ct", commit);
  return new Date(Number(/^time (\d+)$/m.exec(output)?.[1]) * 1000).toISOString();
}

/** Runs `argv` in the cache directory, and returns its output. On failure, the error's `cause` is the whole output. */
async function runCommandInCacheDirectory(...argv: string[]): Promise<string> {
  const { exitCode, output } = await runCommandInProcessGroup({
    argv,
    cwd: getBundleCacheDirectory(),
    env: { GIT_TERMINAL_PROMPT: "0" },
  });
  if (exitCode === 0) return output;
  const error = new VoidError("sandbox", `could not install the agent: ${output.trimEnd().slice(-2000)}`);
  throw Object.assign(error, { cause: output });
}
