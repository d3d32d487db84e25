import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { buildHarnessTypeDeclarations, HARNESS_COMPILER_OPTIONS } from "../../recipe/episode/declarations.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createTempDirectory } from "../support/cli.ts";

const runTypeCheck = (dir: string) =>
  execa("tsc", ["-p", dir], { preferLocal: true, localDir: resolvePackagePath(), reject: false });

test("the declarations type-check a harness that uses the global or the imported type, and reject a wrong argument", async () => {
  const dir = createTempDirectory({
    "tsconfig.json": JSON.stringify({ compilerOptions: { ...HARNESS_COMPILER_OPTIONS, skipLibCheck: false } }),
    "lorimer.d.ts": buildHarnessTypeDeclarations(),
    "a.ts": `export default async function run(context: HarnessContext): Promise<void> {
        const { text } = await context.chat({ messages: [{ role: "user", content: "" }] });
        await new Promise((resolve) => setTimeout(resolve, 1));
        console.log((await context.exec(text)).exitCode);
      }`,
    "b.ts": `import type { HarnessContext } from "lorimer"; import p from "./p.md";
        export default (context: HarnessContext) => context.exec(p);`,
  });
  expect((await runTypeCheck(dir)).stdout).toBe("");
  writeFileSync(join(dir, "c.ts"), "export default (c: HarnessContext) => c.exec(1);");
  expect((await runTypeCheck(dir)).stdout).toMatch(/c\.ts.*number/);
});

test("the seeds type-check", async () => {
  expect(await runTypeCheck(resolvePackagePath("seeds"))).toMatchObject({ stdout: "", exitCode: 0 });
});
