import { isDeepStrictEqual } from "node:util";
import { type Settings, settingsSchema, toFlagName } from "../../campaign/settings.ts";
import { listSeedNames } from "../../harness/load.ts";
import type { CampaignReader } from "../../store/reader.ts";
import { buildCampaignSummary } from "../../store/summary.ts";
import { quoteShellWordIfNeeded } from "../../util/shell.ts";
import type { Provenance } from "../json-formats.ts";
import { redactPrivateValues } from "./private-values.ts";

type SettingName = keyof Settings;

const PRICE_SETTINGS: SettingName[] = ["price", "proposerPrice"];

/** A string in any other setting could be a path or a key, so it is replaced by an upper-case placeholder. */
const PUBLIC_SETTINGS: SettingName[] = [
  "suite",
  "task",
  "arm",
  "only",
  "strategy",
  "objective",
  "sandbox",
  "runner",
  "model",
  "api",
  "effort",
  "environment",
  "passEnv",
  "proposerMode",
  "proposerModel",
  "proposerApi",
  "proposerEffort",
  ...PRICE_SETTINGS,
];

/** These describe the machine that ran the campaign, and do not apply to a run elsewhere. */
const OMITTED_SETTINGS: SettingName[] = ["work", "proposerDir", "lastBaseUrl"];

/** Returns a campaign's summary, settings and command line, with private values redacted. */
export function buildCampaignProvenance(reader: CampaignReader): Provenance {
  const storedSettings = readStoredSettings(reader);
  const settings = redactPrivateValues(maskPrivateSettings(storedSettings), storedSettings);
  const summary = buildCampaignSummary(reader);
  // The reason of an unfinished campaign is an error message, which may quote anything from a server or the system.
  if (summary.state !== "finished") summary.reason = "";
  return {
    ...redactPrivateValues(summary, storedSettings),
    createdAt: reader.getCampaignHeader().createdAt,
    settings,
    command: formatSettingsAsCommandLine(settings),
  };
}

export function serializeProvenance(provenance: Provenance): Buffer {
  return Buffer.from(`${JSON.stringify(provenance, null, 2)}\n`);
}

export function readStoredSettings(reader: CampaignReader): Settings {
  return settingsSchema.strip().parse(reader.getCampaignHeader().settings);
}

function listSettingEntries(settings: Provenance["settings"]) {
  return Object.entries(settings) as [SettingName, unknown][];
}

function maskPrivateSettings(settings: Settings): Provenance["settings"] {
  const entries = listSettingEntries(settings)
    .filter(([name]) => !OMITTED_SETTINGS.includes(name))
    .map(([name, value]) => {
      const isPublic = name === "seed" ? listSeedNames().includes(settings.seed) : PUBLIC_SETTINGS.includes(name);
      return [name, isPublic ? value : maskSettingValue(name, value)];
    });
  return Object.fromEntries(entries);
}

/** Replaces the strings in `value` by placeholders. Short numbers and booleans in a keyword argument are kept. */
function maskSettingValue(name: SettingName, value: unknown): unknown {
  const placeholder = toFlagName(name).slice(2).replaceAll("-", "_").toUpperCase();
  if (typeof value === "string") return placeholder;
  if (Array.isArray(value)) return value.map(() => placeholder);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, text]) => [key, /^(\d{1,6}(\.\d+)?|true|false)$/i.test(text) ? text : "VALUE"]),
  );
}

/** Includes only the `settings` that differ from their defaults. */
function formatSettingsAsCommandLine(settings: Provenance["settings"]): string {
  const defaults = settingsSchema.parse({});
  const args = listSettingEntries(settings).flatMap(([name, value]) => {
    if (isDeepStrictEqual(value, defaults[name])) return [];
    if (value === true) return toFlagName(name);
    return convertSettingToFlagValues(name, value).flatMap((text) => [toFlagName(name), quoteShellWordIfNeeded(text)]);
  });
  return ["lorimer", ...args].join(" ");
}

/** Returns one string for each occurrence of the flag. */
function convertSettingToFlagValues(name: SettingName, value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [String(value)];
  if (Array.isArray(value)) return value;
  if (PRICE_SETTINGS.includes(name)) return [Object.values(value).join(",")];
  return Object.entries(value).map((entry) => entry.join("="));
}
