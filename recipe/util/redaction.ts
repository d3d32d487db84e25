export type Redact = (text: string) => string;
/** Secret values, keyed by the name of the variable that contains each. */
export type Secrets = Record<string, string>;

const SECRET_NAME_PATTERN = /API_?KEY|(^|_)(TOKEN|SECRET|PASSWORD)($|_)|SECRET_ACCESS_KEY/i;
/** A short value is a secret only under a name with this suffix: `TOKEN_HASH=sha256` is not. */
const KEY_NAME_SUFFIX_PATTERN = /(KEY|TOKEN|SECRET|PASSWORD)$/i;
/** A shorter value may be a placeholder, such as "ollama", and would match ordinary text. */
const MIN_SECRET_LENGTH = 12;
/** The lower limit for a value that the caller knows to be a key. */
const MIN_KNOWN_KEY_LENGTH = 8;
/** At least 6 characters, neither a word nor a number: "sk-1234" and "hunter2", but not "EMPTY". */
const SHORT_KEY_PATTERN = /^(?=\S{6,}$)(?=.*[A-Za-z])(?:sk-|.*(?:\d|[a-z][A-Z]|[!#$%&*+=@^~]))/;

const KEY_FORMAT_PATTERN = new RegExp(
  [
    /(?<![a-z0-9])sk-(?=[\w-]{0,200}\d)(?=[\w-]{0,200}[A-Za-z0-9]{12})[\w-]{20,}/,
    /\b(?:gh[pousr]_|github_pat_|glpat-|hf_|gsk_|npm_|xai-|[sr]k_live_)(?=[\w-]{0,200}[A-Za-z0-9]{16})[\w-]{20,}/,
    /\bxox[abeprs]-[\w-]{20,}/,
    /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b/,
    /\bAIza[\w-]{35}/,
    /(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}/,
    /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:\s|\\[nr])+[A-Za-z0-9+/=\s\\]{40,}/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
  "g",
);

/** Selects the entries of `variables` whose name and value indicate a secret. */
export function findSecretEnvVariables(variables: Record<string, string | null | undefined>): Secrets {
  const entries = Object.entries(variables).filter((entry): entry is [string, string] => {
    const [name, value] = entry;
    if (!value || value.startsWith("/") || !SECRET_NAME_PATTERN.test(name)) return false;
    return value.length >= MIN_SECRET_LENGTH || (KEY_NAME_SUFFIX_PATTERN.test(name) && SHORT_KEY_PATTERN.test(value));
  });
  return Object.fromEntries(entries);
}

/** Lists the `knownSecrets` that occur in `text`, and substrings in a common key format. */
export function findSecretsInText(text: string, knownSecrets: readonly string[]): string[] {
  const values = knownSecrets
    .map((value) => value.trim())
    .filter((value) => isNonPlaceholderApiKey(value) && text.search(buildSecretRegexSource(value)) >= 0);
  return [...new Set([...values, ...(text.match(KEY_FORMAT_PATTERN) ?? [])])];
}

/** Replaces each secret with `${NAME}`, so that a stored shell command still works. */
export function createSecretRedactor(secrets: Secrets): Redact {
  return createSecretReplacer(Object.entries(secrets).map(([name, value]) => [value, `\${${name}}`]));
}

/** Redacts a server's error. An authentication error may quote even a key that is a plain word. */
export function redactApiKey(text: string, key: string, { isAboutKey }: { isAboutKey: boolean }): string {
  return isAboutKey || isNonPlaceholderApiKey(key) ? createSecretReplacer([[key, "[key]"]])(text) : text;
}

/** Redacts the output of a model or a verifier, which may also contain keys outside `knownSecrets`. */
export function redactUntrustedText(text: string, knownSecrets: readonly string[]): string {
  const secrets = findSecretsInText(text, knownSecrets);
  return createSecretReplacer(
    secrets.map((value) => [value, "[secret]"]),
    RegExp.escape,
  )(text);
}

/** Overwrites secrets in `bytes` in place. Lengths are preserved, as protocol buffers require. */
export function maskSecretBytes(bytes: Buffer, secrets: Secrets): Buffer {
  for (const value of Object.values(secrets)) {
    for (let index = bytes.indexOf(value); index >= 0; index = bytes.indexOf(value, index + 1)) {
      bytes.fill("*", index, index + Buffer.byteLength(value));
    }
  }
  return bytes;
}

/** Replaces longer secrets first, because one secret may contain another. */
function createSecretReplacer(
  replacements: [secret: string, placeholder: string][],
  toPattern = buildSecretRegexSource,
): Redact {
  const rules = replacements
    .toSorted(([a], [b]) => b.length - a.length)
    .map(([secret, placeholder]) => ({ pattern: new RegExp(toPattern(secret), "g"), placeholder }));
  return (text) =>
    rules.reduce((result, { pattern, placeholder }) => result.replaceAll(pattern, () => placeholder), text);
}

function isNonPlaceholderApiKey(value: string): boolean {
  return value.length >= MIN_KNOWN_KEY_LENGTH || SHORT_KEY_PATTERN.test(value);
}

/** A short secret matches only as a whole word, which in JSON may follow an escape sequence. */
function buildSecretRegexSource(secret: string): string {
  const literal = RegExp.escape(secret);
  return secret.length >= MIN_SECRET_LENGTH ? literal : `(?<=^|[^\\w\\\\]|\\\\[nrt])${literal}(?!\\w)`;
}
