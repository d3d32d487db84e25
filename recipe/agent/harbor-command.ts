import { resolve } from "node:path";
import { resolveHarborPythonFile } from "../harbor/installation.ts";
import type { Kwargs } from "../harbor/settings.ts";
import { DEFAULT_PROVIDER } from "../model/registry.ts";
import { quoteShellArgument } from "../util/shell.ts";

/** An exported harness, with the settings that it was measured under. */
export interface ExportedHarness {
  dir: string;
  model: string | null;
  api?: string;
  effort?: string | null;
  agentKwargs?: Kwargs;
  directAccess?: boolean;
}

/** Formats a command that runs any Agent through lorimer_bridge.py. */
export function formatHarborBridgeCommand({
  dir,
  model,
  api,
  effort,
  agentKwargs = {},
  directAccess,
}: ExportedHarness): string {
  return formatHarborRunCommand(resolveHarborPythonFile(""), "lorimer_bridge:Harness", model ?? "MODEL", {
    harness: resolve(dir),
    api: api === DEFAULT_PROVIDER.api ? undefined : api,
    effort: effort ?? undefined,
    direct_access: directAccess || undefined,
    flags: Object.keys(agentKwargs).length > 0 ? agentKwargs : undefined,
  });
}

/** Undefined values in `kwargs` are omitted. */
export function formatHarborRunCommand(pythonPath: string, importPath: string, model: string, kwargs: object): string {
  const flags = Object.entries(kwargs)
    .filter(([, value]) => value !== undefined)
    .map(
      ([key, value]) =>
        ` --ak ${quoteShellArgument(`${key}=${typeof value === "string" ? value : JSON.stringify(value)}`)}`,
    );
  return `PYTHONPATH=${quoteShellArgument(resolve(pythonPath))} harbor run -a ${importPath} -m ${quoteShellArgument(model)}${flags.join("")} -p TASKS`;
}
