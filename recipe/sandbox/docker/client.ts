import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import { getErrorMessage, VoidError } from "../../util/errors.ts";
import { computeHash } from "../../util/hash.ts";
import { resolveRealPath } from "../../util/scratch-directory.ts";

const SCRATCH_LABEL = "lorimer.scratch";

let clientPromise: Promise<Docker> | undefined;

/** A client for the engine that the `docker` command would use: DOCKER_HOST, else its current context. */
export function getDockerClient(): Promise<Docker> {
  clientPromise ??= createDockerClient();
  return clientPromise;
}

async function createDockerClient(): Promise<Docker> {
  const { default: Client } = await import("dockerode");
  if (process.env.DOCKER_HOST) return new Client();
  const { execa } = await import("execa");
  const { stdout } = await execa("docker", ["context", "inspect", "-f", "{{.Endpoints.docker.Host}}"], {
    reject: false,
  });
  const host = stdout || "unix:///var/run/docker.sock";
  if (!host.startsWith("unix://")) throw new Error(`a remote Docker context needs DOCKER_HOST=${host}`);
  return new Client({ socketPath: host.slice("unix://".length) });
}

/** The HTTP status of the engine's response, or undefined if it did not respond. */
export function getDockerStatusCode(error: unknown): number | undefined {
  return (error as { statusCode?: number } | null)?.statusCode;
}

export function createDockerUnavailableError(cause: unknown): VoidError {
  return new VoidError("sandbox", `the Docker engine is not responding: ${getErrorMessage(cause)}`);
}

/** Whether the engine received a request to stop the container. Also true if that cannot be determined. */
export async function wasContainerStopRequested(containerId: string): Promise<boolean> {
  try {
    const docker = await getDockerClient();
    // Use the engine's clock: it blocks until an `until` that is in its future.
    const until = Date.parse((await docker.info()).SystemTime) / 1000;
    const filters = { container: [containerId], event: ["kill" as const, "die" as const] };
    const events = await text(await docker.getEvents({ since: 1, until, filters }));
    // The engine retains only recent events, so without "die" a "kill" may have been dropped too.
    return events.includes('"Action":"kill"') || !events.includes('"Action":"die"');
  } catch {
    return true;
  }
}

/** The labels of every resource that the driver with this `scratchDir` creates on the engine. */
export function createDockerLabels(scratchDir: string): Record<string, string> {
  return { [SCRATCH_LABEL]: computeHash([resolveRealPath(scratchDir)]) };
}

/** The same label, as `NAME=VALUE`. */
export function formatDockerLabel(scratchDir: string): string {
  return `${SCRATCH_LABEL}=${createDockerLabels(scratchDir)[SCRATCH_LABEL]}`;
}

/**
 * Removes the containers, volumes and snapshot images left by a crashed driver with this `scratchDir`.
 * Does nothing if no engine responds.
 */
export async function removeOrphanedDockerResources(scratchDir: string): Promise<void> {
  try {
    const filters = { label: [formatDockerLabel(scratchDir)] };
    const docker = await getDockerClient();
    const containers = await docker.listContainers({ all: true, filters, abortSignal: AbortSignal.timeout(10_000) });
    await Promise.allSettled(containers.map(({ Id }) => docker.getContainer(Id).remove({ force: true, v: true })));
    const { Volumes } = await docker.listVolumes({ filters });
    const images = await docker.listImages({ filters });
    await Promise.allSettled([
      ...(Volumes ?? []).map(({ Name }) => docker.getVolume(Name).remove()),
      ...images.map(({ Id }) => docker.getImage(Id).remove()),
    ]);
  } catch {
    // There is nothing to remove without an engine, or after another driver has removed `scratchDir`.
  }
}
