import { expect, test } from "vitest";
import { buildHarborEnv } from "../../recipe/harbor/installation.ts";
import { parseKwargs } from "../../recipe/harbor/settings.ts";

test("kwargs are parsed as Harbor parses them", () => {
  const pairs = ["a=1.5", "b=False", "c=high", 'd={"x": 1}', "e=x=y"];
  expect(parseKwargs(pairs)).toEqual({ a: 1.5, b: false, c: "high", d: { x: 1 }, e: "x=y" });
  expect(() => parseKwargs(["a"])).toThrow("key=value");
});

test("Harbor gets its backend's variables, those passed by name, and no others", () => {
  const names = ["E2B_API_KEY", "JUDGE_KEY", "DAYTONA_API_KEY", "OPENAI_API_KEY", "DOCKER_HOST"];
  const hostEnv = Object.fromEntries(names.map((name) => [name, "x"]));
  const env = buildHarborEnv({ environment: "e2b", passEnv: ["JUDGE_KEY"] }, hostEnv);
  expect(names.filter((name) => name in env)).toEqual(["E2B_API_KEY", "JUDGE_KEY"]);
  expect(env.HARBOR_TELEMETRY).toBe("0");
});
