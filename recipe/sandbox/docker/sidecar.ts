import type { Container, ContainerInspectInfo, MountSettings } from "dockerode";
import { z } from "zod";
import { VoidError } from "../../util/errors.ts";
import { quoteShellArgument } from "../../util/shell.ts";
import { SANDBOX_UNUSABLE_RESULT } from "../running-command.ts";
import type { ExecFunction, Sandbox } from "../sandbox.ts";
import { formatDockerLabel, getDockerClient } from "./client.ts";
import { type DockerSandbox, openDockerSandbox } from "./sandbox.ts";

/** The engine creates these for each container. */
const ENGINE_PATHS = ["/proc", "/sys", "/dev", "/.dockerenv"];
const MAX_SHARED_ENTRIES = 100;
const SETUP_COMMAND_TIMEOUT_SEC = 30;
/** No account has this group, and only root can switch to it. */
const UNUSED_GID = 65533;
/** `os.ModeSymlink` in Go, in which the engine is written. */
const SYMLINK_MODE_BIT = 2 ** 27;
const pathStatSchema = z.object({ mode: z.number(), linkTarget: z.string() });

interface SidecarOptions {
  user: string | undefined;
  /** Top-level directories that are not shared. Their contents come from the image and `overlayDir`. */
  privateDirs: string[];
  /** Direct subdirectories of `privateDirs` that are shared nevertheless. */
  sharedSubdirs: string[];
  overlayDir: string;
  signal: AbortSignal;
}

type OpenContainer = (image: string, mounts: MountSettings[]) => Promise<DockerSandbox>;

/**
 * Starts a container that shares the files, processes and network of `primary`, except for
 * `options.privateDirs`, which no process in `primary` can read or write.
 */
export async function openDockerSidecar(primary: DockerSandbox, options: SidecarOptions): Promise<Sandbox> {
  const { user, groups } = await resolveSidecarUser(primary, options);
  const namespaceMode = `container:${primary.container.id}`;
  const openContainer: OpenContainer = (image, Mounts) =>
    openDockerSandbox({
      ...primary.spec,
      image,
      user,
      overlayDir: options.overlayDir,
      mounts: [],
      createOptions: {
        Entrypoint: [""],
        // The container's first process needs the capability too.
        User: "0",
        WorkingDir: "/",
        Healthcheck: { Test: ["NONE"] },
        HostConfig: {
          Mounts,
          VolumesFrom: [primary.container.id],
          NetworkMode: namespaceMode,
          PidMode: namespaceMode,
          IpcMode: namespaceMode,
          // The kernel lets no process inspect one that has a capability which it lacks itself.
          CapAdd: ["WAKE_ALARM"],
          GroupAdd: groups,
        },
      },
    });
  const sidecar = await openSidecarWithBindMounts(primary, options, openContainer).catch(() =>
    openSidecarFromSnapshotImage(primary, options, openContainer),
  );
  // A process in `primary` can kill the sidecar, which is not an infrastructure failure.
  const exec: ExecFunction = (command, execOptions) =>
    sidecar.exec(command, execOptions).catch(async (error) => {
      if (!(error instanceof VoidError)) throw error;
      await primary.isContainerRunning();
      return { ...SANDBOX_UNUSABLE_RESULT, stderr: error.message };
    });
  return { exec, close: () => sidecar.close() };
}

/** Only root retains a capability, so any other user is isolated by a different primary group. */
async function resolveSidecarUser(primary: DockerSandbox, { user, signal }: SidecarOptions) {
  const { stdout } = await primary.createUserExec(user)("id -u; id -G", {
    signal,
    timeoutSec: SETUP_COMMAND_TIMEOUT_SEC,
  });
  const [uid, ...groups] = stdout.match(/\d+/g) ?? [];
  return uid && uid !== "0" ? { user: `${uid}:${UNUSED_GID}`, groups } : { user, groups: [] };
}

/** Bind-mounts each top-level entry of `primary` from its root file system on the engine's host. */
async function openSidecarWithBindMounts(
  primary: DockerSandbox,
  options: SidecarOptions,
  openContainer: OpenContainer,
) {
  const { container } = primary;
  const execOptions = { signal: options.signal, timeoutSec: SETUP_COMMAND_TIMEOUT_SEC };
  const listing = await primary.createUserExec("0")("shopt -s dotglob; printf '%s\\0' /*", execOptions);
  const info = await container.inspect();
  const rootfsPath = await getContainerRootfsPath(info);
  const excludedPaths = [...ENGINE_PATHS, ...options.privateDirs, ...info.Mounts.map((mount) => mount.Destination)];
  const topLevelPaths = listing.stdout.split("\0").filter((path) => /^\/(?!\.\.?$)[^/]+$/.test(path));
  if (topLevelPaths.length === 0 || topLevelPaths.length > MAX_SHARED_ENTRIES) {
    throw new Error(`cannot share the ${topLevelPaths.length} entries listed in the container's /`);
  }
  // The engine would follow a symlink out to the host, so nothing may change between stat and mount.
  await container.pause();
  let sidecar: DockerSandbox;
  const symlinkCommands: string[] = [];
  try {
    const mounts: MountSettings[] = [];
    for (const path of [...topLevelPaths.filter((path) => !excludedPaths.includes(path)), ...options.sharedSubdirs]) {
      const target = await readSymlinkTarget(container, path);
      const parent = path.slice(0, path.lastIndexOf("/"));
      if (parent && (await readSymlinkTarget(container, parent)) !== null) continue;
      const quotedPath = quoteShellArgument(path);
      if (target === null) mounts.push({ Type: "bind", Source: rootfsPath + path, Target: path });
      else symlinkCommands.push(`[ -e ${quotedPath} ] || ln -s ${quoteShellArgument(target)} ${quotedPath}`);
    }
    sidecar = await openContainer(info.Image, mounts);
  } finally {
    await container.unpause();
  }
  // A failure here surfaces in later commands, whose caller then closes the container.
  await sidecar
    .createUserExec("0")(symlinkCommands.join("\n"), execOptions)
    .catch(() => {});
  return sidecar;
}

/** The fallback for engines that do not allow those mounts. Later file changes are not shared. */
async function openSidecarFromSnapshotImage(
  primary: DockerSandbox,
  { privateDirs }: SidecarOptions,
  openContainer: OpenContainer,
) {
  const changes = `LABEL ${formatDockerLabel(primary.spec.scratchDir)}`;
  const { Id } = z.object({ Id: z.string() }).parse(await primary.container.commit({ changes }));
  const snapshot = (await getDockerClient()).getImage(Id);
  const removeSnapshotImage = () => snapshot.remove({ force: true }).catch(() => {});
  const volumes = privateDirs.map((Target) => ({
    Type: "volume",
    Source: "",
    Target,
    VolumeOptions: { NoCopy: true },
  }));
  try {
    const sidecar = await openContainer(Id, volumes as MountSettings[]);
    return { exec: sidecar.exec, close: () => sidecar.close().then(removeSnapshotImage) };
  } catch (error) {
    await removeSnapshotImage();
    throw error;
  }
}

async function getContainerRootfsPath(info: ContainerInspectInfo): Promise<string> {
  const mergedDir = (info.GraphDriver?.Data as { MergedDir?: string } | null)?.MergedDir;
  // The containerd image store does not report where it mounts a container.
  return mergedDir ?? `${(await (await getDockerClient()).info()).DockerRootDir}/rootfs/${info.Driver}/${info.Id}`;
}

/** Returns null if `path` in `container` is not a symlink. Throws if it does not exist. */
async function readSymlinkTarget(container: Container, path: string): Promise<string | null> {
  const response = await container.infoArchive({ path });
  response.resume();
  const header = Buffer.from(response.headers["x-docker-container-path-stat"], "base64");
  const { mode, linkTarget } = pathStatSchema.parse(JSON.parse(header.toString()));
  return mode & SYMLINK_MODE_BIT ? linkTarget : null;
}
