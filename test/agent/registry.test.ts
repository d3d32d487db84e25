import { expect, test } from "vitest";
import { requireAgentForHarness, validateAgentHarness } from "../../recipe/agent/registry.ts";
import { createHarness } from "../../recipe/harness/harness.ts";
import { loadHarness } from "../../recipe/harness/load.ts";
import { stubEnv } from "../support/harbor.ts";

test("a candidate can neither enable web tools nor change its agent", async () => {
  const agent = requireAgentForHarness(loadHarness("pydantic-deep"));
  const options = { scratchDir: "unused", signal: new AbortController().signal, agentKwargs: {} };
  const validateFiles = (files: Record<string, string>) => {
    const harness = createHarness(new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
    return validateAgentHarness(agent, harness, options);
  };
  expect(await validateFiles({ "pydantic-deep.json": '\uFEFF{"todo": false}\r\n' })).toBeNull();
  expect(await validateFiles({ "pydantic-deep.json": '{"web_search": true}' })).toContain("web_search");
  expect(await validateFiles({ "pydantic-deep.json": "{}", "agent.py": "" })).toContain("agent.py");
});

test("PYDANTIC_DEEP_VERSION selects the version that a campaign records, and must be a pinned release", async () => {
  const agent = requireAgentForHarness(loadHarness("pydantic-deep"));
  stubEnv({ PYDANTIC_DEEP_GIT_REF: "", PYDANTIC_DEEP_VERSION: "0.3.50" });
  expect(await agent.getVersions()).toEqual({ "pydantic-deep": "0.3.50" });
  stubEnv({ PYDANTIC_DEEP_VERSION: "0.4" });
  await expect(agent.getVersions()).rejects.toThrow('PYDANTIC_DEEP_VERSION must be 0.5.1 or 0.3.50, got "0.4"');
});
