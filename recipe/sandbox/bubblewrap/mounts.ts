import { existsSync, lstatSync, readdirSync, readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { resolvePackagePath } from "../../util/package-path.ts";
import { resolveRealPath } from "../../util/scratch-directory.ts";
import type { SandboxMount, SandboxSpec } from "../sandbox.ts";

export const SANDBOX_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/** Where guest/ is mounted. */
export const GUEST_FILES_MOUNT_PATH = "/.lorimer";

/** The host's programs. Apart from the configuration paths below, nothing else of the host is visible. */
const SYSTEM_DIRS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];
const CONFIG_PATHS = ["/etc/alternatives", "/etc/ld.so.cache"];
const CERTIFICATE_DIRS = [
  "/etc/ssl/certs",
  "/etc/pki/tls/certs",
  "/etc/pki/ca-trust/extracted",
  "/etc/ca-certificates/extracted",
];
/** Subdirectories of `SYSTEM_DIRS` in which users keep their own files. */
const USER_DATA_DIRS = ["/usr/src", "/usr/local/src", "/usr/local/etc", "/usr/local/var"];
/** Some system accounts have one of these as their home directory. Hiding it would hide the programs. */
const NEVER_HIDDEN_PATTERN = /^(\/usr(\/local)?)?(\/(s?bin|lib\w*|share))?$/;
const TMPFS_BYTES = 1024 ** 3;

const privateDirs = new Set<string>();
/** Cached because a suite can have thousands of `privateDirs`, too many to resolve for each sandbox. */
let cachedHiddenDirs: string[] | undefined;
let cachedJavaConfigNames: string[] | undefined;
let cachedSystemDirs: { path: string; target: string | null }[] | undefined;

/**
 * Hides `dirs` from every later sandbox of this process, in case they are inside a system directory.
 * The home, current, checkout and scratch directories are always hidden.
 */
export function hideDirectoriesFromSandboxes(dirs: readonly string[]): void {
  for (const dir of dirs) privateDirs.add(resolve(dir));
  cachedHiddenDirs = undefined;
}

/** Whether bubblewrap provides this top-level `path`. */
export function isBubblewrapProvidedPath(path: string): boolean {
  return [...SYSTEM_DIRS, "/etc", "/proc", "/dev", GUEST_FILES_MOUNT_PATH].includes(path);
}

/** The system directories that exist. `target` is set for a symlink, which /bin usually is. */
export function listSystemDirectories() {
  cachedSystemDirs ??= SYSTEM_DIRS.filter(existsSync).map((path) => ({
    path,
    target: lstatSync(path).isSymbolicLink() ? readlinkSync(path) : null,
  }));
  return cachedSystemDirs;
}

/** Builds the bubblewrap arguments that define the sandbox's file system. */
export function buildBubblewrapMountArguments(spec: SandboxSpec, usesNetworkHelper: boolean): string[] {
  const rootMount = spec.mounts.find((mount) => mount.target === "/");
  const hostConfigPaths = [
    ...CONFIG_PATHS,
    ...(rootMount ? listJavaAndOpenSslConfigPaths() : []),
    ...(spec.network ? CERTIFICATE_DIRS : []),
    ...(spec.network && !usesNetworkHelper ? ["/etc/resolv.conf"] : []),
  ].filter(existsSync);
  const guestConfigNames = ["passwd", "group", "hosts", ...(usesNetworkHelper ? ["resolv.conf"] : [])];
  const hiddenDirs = listDirectoriesHiddenFromSandbox(spec.scratchDir);
  return [
    rootMount
      ? [...buildBindMountArguments(rootMount), "--tmpfs", "/etc"]
      : ["/tmp", "/root"].flatMap(buildTmpfsArguments),
    ...listSystemDirectories().map(({ path, target }) => [target ? "--symlink" : "--ro-bind", target ?? path, path]),
    ...hiddenDirs.map((dir) => ["--tmpfs", dir]),
    ...hostConfigPaths.map((path) => ["--ro-bind", path, path]),
    ...guestConfigNames.map((name) => ["--symlink", `${GUEST_FILES_MOUNT_PATH}/${name}`, `/etc/${name}`]),
    ["--symlink", "../usr/lib/os-release", "/etc/os-release"],
    ["--proc", "/proc", "--dev", "/dev", ...buildTmpfsArguments("/dev/shm")],
    ["--ro-bind", resolvePackagePath("recipe/sandbox/bubblewrap/guest"), GUEST_FILES_MOUNT_PATH],
    ...spec.mounts.filter((mount) => mount !== rootMount).map(buildBindMountArguments),
    ...["/proc", "/dev", ...hiddenDirs, rootMount ? "/etc" : "/"].map((path) => ["--remount-ro", path]),
  ].flat();
}

/** Java and OpenSSL fail without these. Each mount takes time, so only a sandbox with a root mount gets them. */
function listJavaAndOpenSslConfigPaths(): string[] {
  cachedJavaConfigNames ??= readdirSync("/etc").filter((name) => /^java-\d/.test(name));
  return ["ssl/openssl.cnf", ...cachedJavaConfigNames].map((name) => `/etc/${name}`);
}

function buildBindMountArguments({ source, target, writable }: SandboxMount): string[] {
  return [writable ? "--bind" : "--ro-bind", resolve(source), target];
}

function buildTmpfsArguments(target: string): string[] {
  return ["--size", String(TMPFS_BYTES), "--tmpfs", target];
}

function listDirectoriesHiddenFromSandbox(scratchDir: string): string[] {
  cachedHiddenDirs ??= selectDirsExposedBySystemMounts([
    homedir(),
    ".",
    resolvePackagePath(),
    ...privateDirs,
    ...USER_DATA_DIRS.filter(isNonEmptyDirectory),
  ]);
  const dirs = [...new Set([...cachedHiddenDirs, ...selectDirsExposedBySystemMounts([scratchDir])])].filter(existsSync);
  return dirs.filter((dir) => !isInsideAnyDirectory(dir, dirs));
}

function isNonEmptyDirectory(dir: string): boolean {
  try {
    return readdirSync(dir).length > 0;
  } catch {
    return false;
  }
}

/** Returns the real paths of those `dirs` that a system directory's mount would expose, and that can be hidden. */
function selectDirsExposedBySystemMounts(dirs: string[]): string[] {
  return dirs
    .map(resolveRealPath)
    .filter((dir) => isInsideAnyDirectory(dir, SYSTEM_DIRS) && !NEVER_HIDDEN_PATTERN.test(dir));
}

function isInsideAnyDirectory(path: string, dirs: readonly string[]): boolean {
  return dirs.some((dir) => path.startsWith(`${dir}/`));
}
