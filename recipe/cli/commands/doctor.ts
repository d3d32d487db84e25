import { type DoctorCheck, runDoctorChecks } from "../../campaign/commands/doctor.ts";
import { parseSettings } from "../../campaign/settings.ts";
import { joinLines } from "../../report/terminal/lines.ts";
import type { CommandFlags } from "../command-flags.ts";
import { printResultAsJsonOrText } from "../output.ts";

export async function checkInstallation({
  json,
  call = false,
  signal,
  ...flags
}: CommandFlags<{ call?: boolean }>): Promise<void> {
  const checks = await runDoctorChecks({ settings: parseSettings(flags), call, signal });
  printResultAsJsonOrText(json, checks, () =>
    joinLines(...checks.map(formatDoctorCheck), !call && "No model was called; --call makes one call."),
  );
  if (checks.some(({ required, ok }) => required && !ok)) process.exitCode = 1;
}

function formatDoctorCheck({ name, required, ok, detail }: DoctorCheck): string {
  const status = ok ? "ok" : required ? "PROBLEM" : "optional";
  return status.padEnd(9) + name.padEnd(12) + detail.replaceAll("\n", `\n${" ".repeat(21)}`);
}
