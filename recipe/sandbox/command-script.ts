import { quoteShellArgument } from "../util/shell.ts";
import type { SandboxExecOptions } from "./sandbox.ts";

/**
 * Builds the bash script that runs `command` with its `cwd` and `env`. If `workdir` is missing or
 * inaccessible, the script prints the error and continues in `/`, so that the agent can repair it.
 */
export function buildBashCommandScript(
  command: string,
  workdir: string,
  { cwd, env = {} }: SandboxExecOptions,
  isDiskFull = false,
): string {
  return [
    ...(isDiskFull ? ["ulimit -f 0", "echo 'The disk is full: delete some files.' >&2"] : []),
    `cd -- ${quoteShellArgument(workdir)} || cd /`,
    ...(cwd === undefined ? [] : [`cd -- ${quoteShellArgument(cwd)} || exit`]),
    "unset OLDPWD",
    ...Object.entries(env).map(([name, value]) => `export -- ${quoteShellArgument(`${name}=${value}`)}`),
    `eval ${quoteShellArgument(` ${command.replaceAll("\0", "")}`)}`,
  ].join("; ");
}

/** Encodes `text` for `printf %b`. The result contains no NUL, which bash cannot read. */
export function escapeForPrintf(text: string): Buffer {
  return Buffer.from(text.replaceAll("\\", "\\\\").replaceAll("\0", "\\0000"));
}
