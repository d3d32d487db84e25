import { globSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";

test("in report/, only export/publish.ts imports from an output directory other than its own", () => {
  const cwd = resolvePackagePath("recipe/report");
  const imports = globSync("**/*.ts", { cwd }).flatMap((path) =>
    [...readFileSync(`${cwd}/${path}`, "utf8").matchAll(/"\.\.?\/(terminal|document|export)\//g)].map(
      ([, directory]) => `${path} imports ${directory}/`,
    ),
  );
  expect(new Set(imports)).toEqual(new Set(["export/publish.ts imports document/"]));
});
