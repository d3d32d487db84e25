import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { decodeUtf8Text } from "../../harness/harness.ts";
import { parseTaskConfig } from "../../task-package/config.ts";
import { expandEnvVariables } from "../../task-package/variables.ts";
import { getErrorMessage } from "../../util/errors.ts";

/** Lists why Harbor cannot run the package in `dir`, each with its fix. */
export function findHarborPackageProblems(dir: string): string[] {
  const file = join(dir, "task.toml");
  const config = parseTaskConfig(decodeUtf8Text(readFileSync(file)), file);
  const buildFiles = ["Dockerfile", "docker-compose.yaml"].map((name) => join(dir, "environment", name));
  if (!config.environment.docker_image && !buildFiles.some(existsSync)) {
    return [`${dir}: Harbor needs environment/Dockerfile, or environment.docker_image in task.toml`];
  }
  try {
    for (const table of ["environment", "verifier"] as const) {
      expandEnvVariables(config[table].env, `${file}: ${table}.env`);
    }
    return [];
  } catch (error) {
    return [getErrorMessage(error)];
  }
}

/** Resolves the variables that task.toml references as the local runner does: without model keys. */
export function resolveTaskTomlEnvReferences(dir: string): Record<string, string> {
  const references = readFileSync(join(dir, "task.toml"), "utf8").matchAll(/["']\$\{(\w+)/g);
  const variables = [...references].map(([, name = ""]) => {
    try {
      return expandEnvVariables({ [name]: `\${${name}}` }, dir);
    } catch {
      // Harbor uses the template's default, or names the variable in its error.
      return {};
    }
  });
  return Object.assign({}, ...variables);
}
