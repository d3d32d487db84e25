import { randomBytes } from "node:crypto";
import { execa } from "execa";
import { isOwnedByExitedProcess, PROCESS_OWNER_PREFIX } from "../../util/process-owner.ts";

const PROJECT_LABEL = "com.docker.compose.project";

/** Harbor names a Compose project after its trial, so the name identifies the driver process that owns it. */
export function createHarborTrialName(): string {
  return `${PROCESS_OWNER_PREFIX}-${randomBytes(4).toString("hex")}`;
}

/** Removes the Docker resources of `trialName`, and of every trial whose driver has exited. */
export async function removeTrialDockerResources(environment: string, trialName?: string): Promise<void> {
  if (environment !== "docker") return;
  const isLeftoverComposeProject = (project: string) =>
    (trialName && project.startsWith(trialName)) || isOwnedByExitedProcess(project);
  const projectFormat = `{{.Label "${PROJECT_LABEL}"}}`;
  const resourceTypes = [
    { listArgs: ["container", "ls", "-a"], format: `{{.ID}} ${projectFormat}`, removeFlags: ["-fv"] },
    { listArgs: ["network", "ls"], format: `{{.ID}} ${projectFormat}`, removeFlags: [] },
    { listArgs: ["volume", "ls"], format: `{{.Name}} ${projectFormat}`, removeFlags: [] },
    { listArgs: ["image", "ls"], format: "{{.Repository}} {{.Repository}}", removeFlags: [] },
  ];
  for (const { listArgs, format, removeFlags } of resourceTypes) {
    const rows = await runDockerCli([...listArgs, "--filter", `label=${PROJECT_LABEL}`, "--format", format]);
    const ids = rows.flatMap((row) => {
      const [id = "", project = ""] = row.split(" ");
      return isLeftoverComposeProject(project) ? [id] : [];
    });
    if (ids.length > 0) await runDockerCli([...listArgs.slice(0, 1), "rm", ...removeFlags, ...ids]);
  }
}

/** Returns the lines of stdout. Ignores failure: the next trial reports an unreachable engine. */
async function runDockerCli(args: string[]): Promise<string[]> {
  const { stdout } = await execa("docker", args, { reject: false, timeout: 60_000 });
  return stdout?.split("\n") ?? [];
}
