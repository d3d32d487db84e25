import { expect, test } from "vitest";
import { expandEnvVariables } from "../../recipe/task-package/variables.ts";

test("does not expand a variable that contains a model key, unless it is set for tasks", () => {
  const host = { OPENAI_API_KEY: "sk-12345678", HEADER: "Bearer sk-12345678" };
  const expandValue = (value: string, overrides = {}) =>
    expandEnvVariables({ A: value }, "env", { ...host, ...overrides }).A;
  expect(() => expandValue(`\${OPENAI_API_KEY}`)).toThrow("set LORIMER_TASK_OPENAI_API_KEY");
  expect(expandValue(`\${HEADER:-none}`)).toBe("none");
  expect(expandValue(`\${OPENAI_API_KEY}`, { LORIMER_TASK_OPENAI_API_KEY: "own" })).toBe("own");
});
