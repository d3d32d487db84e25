import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { z } from "zod";
import { decodeUtf8Text } from "../harness/harness.ts";
import { getErrorMessage, InputError } from "../util/errors.ts";
import { resolvePackagePath } from "../util/package-path.ts";
import { VCS_TOOLS, type VcsTool } from "./workspace.ts";

const stringTableSchema = z.record(z.string(), z.string()).default({});

const toolSchema = z.strictObject({
  minimum: z.string().optional(),
  remote_git: stringTableSchema,
  install: z.string(),
  install_linux: z.string().optional(),
  guide: z.array(z.string()).optional(),
  rejected_guide_text: z.string().optional(),
  projects: z.string().optional(),
  env: stringTableSchema,
  home: stringTableSchema,
});

const armSchema = z
  .strictObject({
    writers: z.tuple([z.enum(VCS_TOOLS)], z.enum(VCS_TOOLS)),
    if_installed: z.array(z.enum(VCS_TOOLS)).default([]),
    setup: z.string().default(""),
    revision: z.int().positive().optional(),
  })
  .refine(
    (arm) => arm.writers.includes("git") || arm.writers.length + arm.if_installed.length === 1,
    "if `writers` lacks git, `writers` and `if_installed` must name exactly one tool",
  );

export type VcsToolConfig = z.infer<typeof toolSchema>;
export type ArmConfig = z.infer<typeof armSchema> & { dir: string; policy: string };

let toolConfigs: Record<VcsTool, VcsToolConfig> | undefined;

/** Returns the table for `tool` in arms/tools.toml. */
export function getVcsToolConfig(tool: VcsTool): VcsToolConfig {
  toolConfigs ??= readToml(resolvePackagePath("arms", "tools.toml"), z.record(z.enum(VCS_TOOLS), toolSchema));
  return toolConfigs[tool];
}

export function listArmNames(): string[] {
  const names = readdirSync(resolvePackagePath("arms"));
  return names.filter((name) => existsSync(resolvePackagePath("arms", name, "arm.toml"))).sort();
}

export function readArmConfig(name: string): ArmConfig {
  if (!listArmNames().includes(name)) {
    throw new InputError(`no arm is called "${name}": choose from ${listArmNames().join(", ")}`);
  }
  const dir = resolvePackagePath("arms", name);
  const policy = readRequiredTextFile(join(dir, "policy.md")).trim();
  return { ...readToml(join(dir, "arm.toml"), armSchema), dir, policy };
}

function readToml<T>(path: string, schema: z.ZodType<T>): T {
  const text = readRequiredTextFile(path);
  try {
    return schema.parse(parse(text));
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : getErrorMessage(error);
    throw new InputError(`${path}: ${cause}`);
  }
}

function readRequiredTextFile(path: string): string {
  if (!existsSync(path)) throw new InputError(`${path}: no such file`);
  return decodeUtf8Text(readFileSync(path)).replaceAll("\r\n", "\n");
}
