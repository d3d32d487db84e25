import { readFileSync } from "node:fs";
import { z } from "zod";
import { InputError } from "../../util/errors.ts";
import { resolvePackagePath } from "../../util/package-path.ts";
import type { InstalledAgentSpec } from "./agent.ts";

const DEFAULT_RELEASE = "0.5.1";
/** Each has a file in constraints/. A former default stays listed, so that its stored campaigns can continue. */
export const PINNED_RELEASES = [DEFAULT_RELEASE, "0.3.50"];
const REPOSITORY_URL = "https://github.com/vstorm-co/pydantic-deepagents.git";

const optionalBoolean = z.boolean().optional();

const evolvedFlags = z.strictObject({
  todo: optionalBoolean,
  subagents: optionalBoolean,
  skills: optionalBoolean,
  plan: optionalBoolean,
  memory: optionalBoolean,
  teams: optionalBoolean,
  context: optionalBoolean,
  thinking: z.literal([false, "minimal", "low", "medium", "high", "xhigh"]).optional(),
  temperature: z.number().min(0).max(2).optional(),
  max_turns: z.int().positive().optional(),
  timeout: z.number().positive().optional(),
});

let resolvedCommit: Promise<string> | undefined;

export const pydanticDeep: InstalledAgentSpec = {
  name: "pydantic-deep",
  launcher: "run_pydantic_deep.py",
  stateDirs: [".pydantic-deep", ".deep"],
  evolvedFlags,
  // A candidate that could enable these could look up a public task's solution.
  userFlags: evolvedFlags.extend({
    web_search: z.boolean().default(false),
    web_fetch: z.boolean().default(false),
    browser: z.boolean().default(false),
    liteparse: z.boolean().default(false),
    browser_headless: optionalBoolean,
    sandbox: z.literal("local", "must be local, as the task's container is the sandbox").optional(),
  }),

  async resolveAgentVersion() {
    const ref = process.env.PYDANTIC_DEEP_GIT_REF;
    if (ref) {
      resolvedCommit ??= resolveRemoteRefToCommit(ref);
      return resolvedCommit;
    }
    const release = process.env.PYDANTIC_DEEP_VERSION || DEFAULT_RELEASE;
    if (PINNED_RELEASES.includes(release)) return release;
    throw new InputError(
      `PYDANTIC_DEEP_VERSION must be ${PINNED_RELEASES.join(" or ")}, got "${release}". For another version, set PYDANTIC_DEEP_GIT_REF`,
    );
  },

  getPythonRequirements(version, flags) {
    const optionalExtras = ["browser", "liteparse"].filter((extra) => flags[extra]);
    const requirement = `pydantic-deep[${["cli", "logfire", "google", ...optionalExtras].join()}]`;
    if (PINNED_RELEASES.includes(version)) {
      const constraintsPath = resolvePackagePath(`recipe/agent/installed/constraints/pydantic-deep-${version}.txt`);
      return { packages: [`${requirement}==${version}`], constraints: readFileSync(constraintsPath, "utf8") };
    }
    return {
      packages: ["--no-binary", "pydantic-deep", `${requirement} @ git+${REPOSITORY_URL}@${version}`],
      excludeNewer: process.env.UV_EXCLUDE_NEWER || { repository: REPOSITORY_URL, commit: version },
    };
  },
};

/** A branch moves, so the cache and the campaign are tied to its commit. */
async function resolveRemoteRefToCommit(ref: string): Promise<string> {
  if (/^[0-9a-f]{40}$/.test(ref)) return ref;
  const { execa } = await import("execa");
  const { stdout, stderr } = await execa("git", ["ls-remote", REPOSITORY_URL, ref, `${ref}^{}`], {
    env: { GIT_TERMINAL_PROMPT: "0" },
    reject: false,
    timeout: 60_000,
  });
  const commit = stdout?.match(/^[0-9a-f]{40}/gm)?.at(-1);
  if (commit) return commit;
  throw new InputError(
    `PYDANTIC_DEEP_GIT_REF must be a branch, a tag or a full commit id of ${REPOSITORY_URL}, got "${ref}". ${stderr ?? ""}`.trim(),
  );
}
