import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { SandboxKind } from "../sandbox/sandbox.ts";
import { getErrorMessage } from "../util/errors.ts";
import { DEFAULT_WORKDIR } from "./environment.ts";
import { hasFileEntry, type TaskPackage } from "./package.ts";
import { expandEnvVariables } from "./variables.ts";

/** Bubblewrap mounts the host's programs and the verifier's files at these paths. */
const RESERVED_PATH_PATTERN = /^\/(usr|s?bin|lib\w*|etc|proc|dev|logs|tests|solution|guide)?(\/|$)/;
const BUILD_FILE_PATTERN = /^(environment\/)?((docker|container)file|(docker-)?compose\.ya?ml)$/i;

export function declaresDockerImage({ config, environment }: TaskPackage): boolean {
  return config.environment.docker_image !== undefined || hasFileEntry(environment, "Dockerfile");
}

export function selectSandboxKind(taskPackage: TaskPackage, requestedKind: SandboxKind | null): SandboxKind {
  return requestedKind ?? (declaresDockerImage(taskPackage) || process.platform !== "linux" ? "docker" : "bubblewrap");
}

/** Harbor's default is a public network. A package without an image must request one. */
export function allowsNetworkAccess(taskPackage: TaskPackage): boolean {
  const mode = taskPackage.config.environment.network_mode;
  return mode === undefined ? declaresDockerImage(taskPackage) : mode === "public";
}

/** Lists why this `kind` of sandbox cannot run the package as Harbor would. */
export function findTaskSandboxSupportProblems(taskPackage: TaskPackage, kind: SandboxKind): string[] {
  const features = listHarborOnlyFeatures(taskPackage);
  if (features.length > 0) {
    return [`${taskPackage.dir}: uses ${features.join(", ")}, which only --runner harbor supports`];
  }
  return [
    ...findMisnamedDockerfileProblems(taskPackage),
    ...(kind === "bubblewrap" ? findBubblewrapSupportProblems(taskPackage) : []),
    ...findUnsetEnvVariableProblems(taskPackage),
  ];
}

function listHarborOnlyFeatures(taskPackage: TaskPackage): string[] {
  const { dir, config, environment: files, tests, solution } = taskPackage;
  const { agent, verifier, environment, steps } = config;
  const networkModes = [environment, agent, verifier].map(
    (table) =>
      table.network_mode ?? environment.network_mode ?? (allowsNetworkAccess(taskPackage) ? "public" : "no-network"),
  );
  const isUsedByFeature = {
    "Docker Compose (environment/docker-compose.yaml)":
      hasFileEntry(files, "docker-compose.yaml") || verifier.collect.some((hook) => hook.service !== "main"),
    "several steps ([[steps]])": steps.length > 0,
    "GPUs (environment.gpus)": environment.gpus,
    "a TPU (environment.tpu)": environment.tpu,
    "Windows (environment.os)": environment.os === "windows",
    'a network allowlist (network_mode = "allowlist")': networkModes.includes("allowlist"),
    "another network_mode for the agent or the verifier": new Set(networkModes).size > 1,
    "MCP servers (environment.mcp_servers)": environment.mcp_servers.length > 0,
    "skills (environment.skills_dir)": environment.skills_dir,
    "a separate verifier (verifier.environment_mode)": verifier.environment || verifier.environment_mode === "separate",
    ".harborignore":
      existsSync(join(dir, ".harborignore")) ||
      [...tests, ...solution].some((entry) => entry.path.endsWith(".harborignore")),
  };
  return Object.entries(isUsedByFeature).flatMap(([feature, isUsed]) => (isUsed ? [feature] : []));
}

/** Finds a misnamed build file. Harbor would ignore it too, and the task must not silently run without it. */
function findMisnamedDockerfileProblems(taskPackage: TaskPackage): string[] {
  if (declaresDockerImage(taskPackage)) return [];
  const paths = taskPackage.environment.map((entry) => `environment/${entry.path}`);
  const ignoredPath = [...paths, ...readdirSync(taskPackage.dir)].find((path) => BUILD_FILE_PATTERN.test(path));
  const expectedNames = "environment/Dockerfile or environment/docker-compose.yaml";
  return ignoredPath ? [`${join(taskPackage.dir, ignoredPath)}: would be ignored; name it ${expectedNames}`] : [];
}

function findBubblewrapSupportProblems(taskPackage: TaskPackage): string[] {
  if (declaresDockerImage(taskPackage)) {
    const imageSource = taskPackage.config.environment.docker_image ? "a docker_image" : "a Dockerfile";
    return [`${taskPackage.dir}: has ${imageSource}, which bubblewrap cannot run; use --sandbox docker`];
  }
  const { agent, verifier, environment } = taskPackage.config;
  const file = join(taskPackage.dir, "task.toml");
  const fix = "needs Docker; add an environment/Dockerfile";
  const problems = Object.entries({ agent, verifier }).flatMap(([key, { user = "root" }]) =>
    ["root", "0"].includes(user) ? [] : [`${file}: ${key}.user = "${user}" ${fix}`],
  );
  const { workdir = DEFAULT_WORKDIR } = environment;
  if (RESERVED_PATH_PATTERN.test(workdir)) problems.push(`${file}: environment.workdir = "${workdir}" ${fix}`);
  return problems;
}

function findUnsetEnvVariableProblems(taskPackage: TaskPackage): string[] {
  return (["environment", "verifier"] as const).flatMap((table) => {
    try {
      resolveTaskEnvVariables(taskPackage, table);
      return [];
    } catch (error) {
      return [getErrorMessage(error)];
    }
  });
}

export function resolveTaskEnvVariables(
  { dir, config }: TaskPackage,
  table: "environment" | "verifier" | "solution",
): Record<string, string> {
  return expandEnvVariables(config[table].env, `${join(dir, "task.toml")}: ${table}.env`);
}
