import { readdirSync, readFileSync } from "node:fs";

export interface ProcessStatus {
  pid: number;
  parentPid: number;
  processGroupId: number;
  /** Resident memory that no file backs. */
  memoryBytes: number;
}

/** Lists the PIDs in the procfs mounted at `procDir`. Empty if its sandbox has exited. */
export function listProcessIds(procDir: string): number[] {
  try {
    return readdirSync(procDir).map(Number).filter(Number.isInteger);
  } catch {
    return [];
  }
}

/** Null for a process that has ended. */
export function readProcessStatus(procDir: string, pid: number): ProcessStatus | null {
  try {
    const status = readFileSync(`${procDir}/${pid}/status`, "utf8");
    const readNumericStatusField = (name: string) => Number(status.match(`\n${name}:\\s+(\\d+)`)?.[1] ?? 0);
    const memoryBytes = (readNumericStatusField("RssAnon") + readNumericStatusField("RssShmem")) * 1024;
    return {
      pid,
      parentPid: readNumericStatusField("PPid"),
      processGroupId: readNumericStatusField("NSpgid"),
      memoryBytes,
    };
  } catch {
    return null;
  }
}

/** Lists the members of a process group and their descendants, which may be in other groups. */
export function listGroupAndDescendantPids(procDir: string, group: number): number[] {
  const processes = listProcessIds(procDir).flatMap((pid) => readProcessStatus(procDir, pid) ?? []);
  const pids = new Set(processes.filter((entry) => entry.processGroupId === group).map(({ pid }) => pid));
  for (const member of pids) {
    for (const { pid, parentPid } of processes) if (parentPid === member) pids.add(pid);
  }
  return [...pids];
}
