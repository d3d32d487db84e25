import { join } from "node:path";
import { expect, test } from "vitest";
import { resolveDirectModelCredentials } from "../../../recipe/agent/installed/direct-access.ts";
import { createSecretRedactor } from "../../../recipe/util/redaction.ts";
import { createTempDirectory } from "../../support/cli.ts";

test("google/ is Vertex when a project is set, by key file or default credentials", () => {
  const file = JSON.stringify({ private_key: "-----BEGIN-----\nfirst-line-of-key\nsecond-line-of-key\n" });
  const dir = createTempDirectory({ "key.json": file, "application_default_credentials.json": "{}" });
  const env = { GEMINI_API_KEY: "g", CLOUDSDK_CONFIG: dir };
  expect(resolveDirectModelCredentials("google/m", env)).toMatchObject({ model: "google:m", files: {} });
  const projectEnv = { ...env, GOOGLE_CLOUD_PROJECT: "p" };
  expect(resolveDirectModelCredentials("google/m", projectEnv)).toEqual({
    model: "google-cloud:m",
    variables: { GOOGLE_CLOUD_PROJECT: "p" },
    files: { GOOGLE_APPLICATION_CREDENTIALS: "{}" },
    secrets: {},
  });
  const keyFileEnv = { ...projectEnv, GOOGLE_APPLICATION_CREDENTIALS: join(dir, "key.json") };
  expect(createSecretRedactor(resolveDirectModelCredentials("vertex/m", keyFileEnv).secrets)(file)).not.toContain(
    "line-of-key",
  );
  expect(() => resolveDirectModelCredentials("gemini/m", {})).toThrow("GEMINI_API_KEY");
});
