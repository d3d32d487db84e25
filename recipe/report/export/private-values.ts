import { homedir } from "node:os";
import { basename, isAbsolute } from "node:path";
import type { Settings } from "../../campaign/settings.ts";
import { stringifyJsonWithStringTransform } from "../../util/json.ts";
import { createSecretRedactor, findSecretEnvVariables } from "../../util/redaction.ts";

const URL_PATTERN = /\b[a-z][a-z\d+.-]{0,20}:\/\/[^\s"'`<>)\]]+/gi;
const PATH_PATTERN = /(?<![\w.>/-])~?\/[^\s"'`<>/]+\/[^\s"'`<>)\]]*/g;

/**
 * Matches, as a whole word, an absolute path or a host in `settings`, a secret in the environment, or one of
 * `extraValues`. A match includes the rest of a path that starts with the value.
 */
export function buildPrivateValuePattern(settings: Settings, ...extraValues: string[]): RegExp {
  const strings = Object.values(settings).filter((value) => typeof value === "string");
  const paths = strings.filter((text) => isAbsolute(text) && text.length > 1);
  const hosts = strings.flatMap((text) => URL.parse(text)?.host ?? []);
  const alternatives = [...paths, ...hosts, ...Object.values(findSecretEnvVariables(process.env)), ...extraValues]
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .map(RegExp.escape);
  return new RegExp(`(?<!\\w)(?:${alternatives.join("|")})(?![\\w-])(?:/[^\\s"'\`<>)\\]]*)?`, "g");
}

/** Returns a deep copy of `value` whose strings contain no secret, URL or absolute path. */
export function redactPrivateValues<T>(value: T, settings: Settings): T {
  const redactSecrets = createSecretRedactor(findSecretEnvVariables(process.env));
  const privateValuePattern = buildPrivateValuePattern(settings, homedir());
  const redactString = (text: string) =>
    // A local server identifies a model by its file path, whose base name is kept.
    (isAbsolute(text) ? basename(text) : redactSecrets(text))
      .replace(URL_PATTERN, "(url)")
      .replace(privateValuePattern, "(private)")
      .replace(PATH_PATTERN, "(path)");
  return JSON.parse(stringifyJsonWithStringTransform(value, redactString));
}
