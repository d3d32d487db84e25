import { expect, test } from "vitest";
import { loadTaskFromPackage } from "../../recipe/task-package/task.ts";
import { createNonAsciiTempDirectory, writePackageFixture } from "../support/packages.ts";

test.each([
  [{ "environment/docker-compose.yaml": "" }, /Docker Compose.*--runner harbor/],
  [{ "task.toml": '[[steps]]\nname = "s"', "steps/s/instruction.md": "Go." }, /steps.*harbor/],
  [{ "task.toml": "environment.gpus = 1" }, /GPUs.*harbor/],
  [{ "task.toml": 'environment.network_mode = "allowlist"' }, /allowlist.*harbor/],
  [{ "task.toml": 'agent.network_mode = "public"' }, /another network_mode.*harbor/],
  [{ "task.toml": "[verifier.environment]" }, /separate verifier.*harbor/],
  [{ "environment/dockerfile": "FROM x" }, /environment.dockerfile: would be ignored/],
  [{ "environment/Dockerfile": "FROM x" }, /has a Dockerfile.*--sandbox docker/],
  [{ "task.toml": 'agent.user = "agent"' }, /agent.user = "agent" needs Docker/],
  [{ "task.toml": `verifier.env.A = "\${NOT_SET}"` }, /task.toml: verifier.env.A needs NOT_SET/],
])("reports a feature that bubblewrap does not support: %j", async (files, problem) => {
  const task = loadTaskFromPackage(writePackageFixture(createNonAsciiTempDirectory(), files));
  const problems = await task.findProblems({ arm: null, sandbox: "bubblewrap" });
  expect(problems).toEqual([expect.stringMatching(problem)]);
});
