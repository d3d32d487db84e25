import { DEFAULT_RESOURCE_LIMITS, type ResourceLimits, type SandboxSpec } from "./sandbox.ts";

export function resolveResourceLimits(spec: SandboxSpec): ResourceLimits {
  return { ...DEFAULT_RESOURCE_LIMITS, ...spec.resources };
}

/** Half of `diskBytes`, so that one huge file leaves space for further commands. */
export function getMaxFileSizeKib({ diskBytes }: ResourceLimits): number {
  return Math.ceil(diskBytes / 2 / 1024);
}

export function formatResourceLimitMessage(resource: "memory" | "disk", bytes: number): string {
  return `the sandbox used more than ${Math.round(bytes / 1024 ** 2)} MiB of ${resource}`;
}

/** The host directories that the sandbox can write to. */
export function listWritableMountSources({ mounts }: SandboxSpec): string[] {
  return mounts.filter((mount) => mount.writable && !mount.volume).map((mount) => mount.source);
}

export async function measureDiskUsageBytes(dirs: string[]): Promise<number> {
  if (dirs.length === 0) return 0;
  const { execa } = await import("execa");
  const { stdout } = await execa("du", ["-skc", "--", ...dirs], { reject: false });
  return 1024 * (Number.parseInt(stdout?.split("\n").at(-1) ?? "", 10) || 0);
}
