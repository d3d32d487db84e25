import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { decodeUtf8Text } from "../../harness/harness.ts";
import { InputError } from "../../util/errors.ts";
import { findSecretEnvVariables, type Secrets } from "../../util/redaction.ts";

/** The credentials of one provider, and no others. */
interface DirectAccess {
  /** In pydantic-ai's format: `provider:model`. */
  model: string;
  variables: Record<string, string>;
  /** The content of each credentials file, keyed by the variable that must hold its path. */
  files: Record<string, string>;
  secrets: Secrets;
}

/** `name` is pydantic-ai's. One of the `required` variables must be set. */
const PROVIDERS: Record<string, { name: string; required: string[]; optional: string[] }> = {
  openai: { name: "openai-chat", required: ["OPENAI_API_KEY"], optional: ["OPENAI_BASE_URL"] },
  anthropic: { name: "anthropic", required: ["ANTHROPIC_API_KEY"], optional: ["ANTHROPIC_BASE_URL"] },
  openrouter: { name: "openrouter", required: ["OPENROUTER_API_KEY"], optional: [] },
  gemini: { name: "google", required: ["GEMINI_API_KEY", "GOOGLE_API_KEY"], optional: ["GOOGLE_GEMINI_BASE_URL"] },
  vertex: { name: "google-cloud", required: ["GOOGLE_CLOUD_PROJECT"], optional: ["GOOGLE_CLOUD_LOCATION"] },
};

/** Throws InputError if the provider is unknown or its credentials are missing. */
export function resolveDirectModelCredentials(directModel: string, env = process.env): DirectAccess {
  const [prefix = "", ...modelParts] = directModel.split("/");
  const googleProviderId = env.GOOGLE_CLOUD_PROJECT ? "vertex" : "gemini";
  const providerId = prefix === "google" ? googleProviderId : prefix;
  const provider = Object.hasOwn(PROVIDERS, providerId) ? PROVIDERS[providerId] : undefined;
  if (!provider || modelParts.length === 0) {
    throw new InputError(
      `with --direct-access, --model must start with one of ${Object.keys(PROVIDERS).join("/, ")}/, google/`,
    );
  }
  const keyVariable = provider.required.find((name) => env[name]);
  if (!keyVariable) throw new InputError(`${directModel} needs ${provider.required.join(" or ")}`);
  const variables: Record<string, string> = Object.fromEntries(
    [keyVariable, ...provider.optional].flatMap((name) => (env[name] ? [[name, env[name]]] : [])),
  );
  const model = `${provider.name}:${modelParts.join("/")}`;
  if (providerId !== "vertex") return { model, variables, files: {}, secrets: findSecretEnvVariables(variables) };
  const credentials = readGoogleCredentials(env);
  return {
    model,
    variables,
    files: { GOOGLE_APPLICATION_CREDENTIALS: credentials },
    secrets: extractGoogleCredentialSecrets(credentials),
  };
}

function readGoogleCredentials(env: NodeJS.ProcessEnv): string {
  const configDir = env.CLOUDSDK_CONFIG || join(homedir(), ".config", "gcloud");
  const path = env.GOOGLE_APPLICATION_CREDENTIALS || join(configDir, "application_default_credentials.json");
  if (existsSync(path)) return decodeUtf8Text(readFileSync(path));
  throw new InputError(
    `${path}: no such file. Set GOOGLE_APPLICATION_CREDENTIALS to a service account's key, or run \`gcloud auth application-default login\``,
  );
}

/** Each line of a private key is a separate secret, so that it matches however its newlines are escaped. */
function extractGoogleCredentialSecrets(credentials: string): Secrets {
  const lines = credentials
    .matchAll(/"(private_key|private_key_id|client_secret|refresh_token)"\s*:\s*"([^"]+)"/g)
    .flatMap((match) => match[2]?.split("\\n") ?? [])
    .filter((line) => !line.startsWith("-----"));
  return findSecretEnvVariables(Object.fromEntries(lines.map((line, index) => [`GOOGLE_SECRET_${index}`, line])));
}
