import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createTempDirectory } from "../support/cli.ts";
import { stubEnv } from "../support/harbor.ts";

/** Calls an uncached `findHarborInstallation` on an installation whose Python reports `version`. */
async function findHarborWithVersion(version: string) {
  const python = `#!/bin/sh\necho '${JSON.stringify({ version, prefixes: [] })}'\n`;
  const dir = createTempDirectory({ harbor: "", python });
  chmodSync(join(dir, "python"), 0o755);
  stubEnv({ LORIMER_HARBOR: join(dir, "harbor") });
  vi.resetModules();
  return (await import("../../recipe/harbor/installation.ts")).findHarborInstallation();
}

test.each(["0.26.0", "0.32.0", "0.100.1", "1.0.0"])("accepts Harbor %s", async (version) => {
  expect(await findHarborWithVersion(version)).toMatchObject({ version });
});

test.each(["0.25.9", "0.3.0"])("rejects Harbor %s", async (version) => {
  await expect(findHarborWithVersion(version)).rejects.toThrow(`Harbor ${version} is older than 0.26`);
});
