import { existsSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { computeHash } from "./hash.ts";

const PID_NAMESPACE_PATH = "/proc/self/ns/pid";
/** Drivers on other machines may share a Docker engine or a directory, and their PIDs are meaningless here. */
const MACHINE_HASH = computeHash([hostname(), existsSync(PID_NAMESPACE_PATH) ? readlinkSync(PID_NAMESPACE_PATH) : ""]);
const MACHINE_PREFIX = `lorimer-${MACHINE_HASH.slice(0, 8)}-`;

/** Prefixes the name of each resource that this process creates outside a campaign directory. */
export const PROCESS_OWNER_PREFIX = `${MACHINE_PREFIX}${process.pid}`;

/** Whether `name` starts with the PROCESS_OWNER_PREFIX of an exited process on this machine. */
export function isOwnedByExitedProcess(name: string): boolean {
  if (!name.startsWith(MACHINE_PREFIX)) return false;
  try {
    return !process.kill(Number.parseInt(name.slice(MACHINE_PREFIX.length), 10), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
