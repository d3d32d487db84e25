import { describe, expect, test } from "vitest";
import { validateTypeScriptHarness } from "../../../recipe/agent/typescript/agent.ts";
import { resolvePackagePath } from "../../../recipe/util/package-path.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { createHarnessFromSources, createHarnessWithBody, createScriptedRunner } from "../../support/episode.ts";

async function runAndGetLog(body: string) {
  const { run } = await createScriptedRunner();
  const episode = await run(createHarnessWithBody(body));
  expect(episode.error).toBeNull();
  return episode.trajectory.extra.log;
}

describe("loading", () => {
  test.each([
    [{ "other.ts": "" }, /no harness\.ts/],
    [{ "harness.ts": "\nexport default (" }, /^harness\.ts:2: /],
    [{ "harness.ts": "export const run = 1" }, /must export its function/],
    [{ "harness.ts": 'import "node:fs"' }, /cannot import "node:fs"/],
    [{ "harness.ts": 'import "zod"' }, /cannot import "zod"/],
    [{ "harness.ts": `import "${resolvePackagePath("package.json")}"` }, /cannot import/],
    [{ "harness.ts": 'import "./package.json"' }, /cannot import/],
    [{ "harness.ts": 'import "./a"', "a.ts": "\n\nthrow new Error('no')" }, /no\n.*a\.ts:3/],
    [{ "harness.ts": "await 1; throw new Error('late')" }, /late/],
    [{ "harness.ts": "await new Promise(() => {})" }, /nothing can settle/],
  ])("validation reports the problem of %j", async (files, problem) => {
    expect(await validateTypeScriptHarness(createHarnessFromSources(files))).toMatch(problem);
  });

  test("a computed import does not bundle files from the host", async () => {
    const { run } = await createScriptedRunner();
    const episode = await run(createHarnessWithBody('await import("./package" + context.guide + ".json")'));
    expect(episode.outcome).toBe("crash");
  });

  test("a source map on the host is not read", async () => {
    const map = JSON.stringify({ version: 3, sources: ["private"], mappings: "AAAA" });
    const comment = `//# sourceMappingURL=file://${createTempDirectory({ "a.map": map })}/a.map`;
    const harness = createHarnessFromSources({ "harness.ts": `throw new Error("no");\n${comment}` });
    expect(await validateTypeScriptHarness(harness)).toMatch(/harness\.ts:1/);
  });

  test("validation loads a harness without running it", async () => {
    expect(await validateTypeScriptHarness(createHarnessWithBody("throw new Error('ran')"))).toBeNull();
  });

  test("imports modules, JSON and text with a BOM, CRLF or a non-ASCII name", async () => {
    const { run } = await createScriptedRunner();
    const episode = await run(
      createHarnessFromSources({
        "harness.ts": `\uFEFFimport type { HarnessContext } from "lorimer";\r
          import { both } from "./lib/é b.js";
          export default (context: HarnessContext) => console.log([both, context.files["p.md"]]);`,
        "lib/é b.ts": `import p from "../p.md"; import n from "./n.json"; export const both = p + n.n;`,
        "lib/n.json": '\uFEFF{"n": 1}',
        "p.md": "\uFEFFa\r\nb",
      }),
    );
    expect(JSON.parse(episode.trajectory.extra.log)).toEqual(["a\nb1", "a\nb"]);
  });
});

describe("the guest environment", () => {
  test("exposes no host global or module", async () => {
    const log = await runAndGetLog(`
      const outer = context.exec.constructor("return globalThis")();
      console.log(["process", "require", "fetch", "std", "os"].filter((name) => name in outer));
      console.log(await import("node:" + "fs".slice(0)).then(() => "loaded", () => "refused"));`);
    expect(log).toBe("[]\nrefused\n");
  });

  test("the web globals behave as Node's do", async () => {
    const probe = `(() => {
      const cycle = { map: new Map([[1, new Set([2])]]), at: new Date(5), list: [1, [2]] };
      cycle.self = cycle;
      const copy = structuredClone(cycle);
      const url = new URL("../b?q=é&q=2#h", "https://example.invalid/x/y/z");
      const bytes = new TextEncoder().encode("é😀\\0");
      return [copy !== cycle, copy.self === copy, [...copy.map.get(1)], +copy.at, copy.list,
        url, url.pathname, url.searchParams.getAll("q"), URL.canParse("no"), [...bytes],
        new TextDecoder().decode(bytes), atob(btoa("a b"))];
    })()`;
    const expected = JSON.stringify(new Function(`return ${probe}`)());
    expect(await runAndGetLog(`console.log(${probe})`)).toBe(`${expected}\n`);
  });

  test("timers fire, repeat and can be cleared", async () => {
    const log = await runAndGetLog(`
      clearTimeout(setTimeout(() => console.log("cleared"), 0));
      let n = 0;
      await new Promise((resolve) => {
        const id = setInterval(() => ++n === 3 && (clearInterval(id), setTimeout(resolve, 20)), 1);
      });
      console.log(n);`);
    expect(log).toBe("3\n");
  });

  test("a lone surrogate is replaced before it reaches the endpoint", async () => {
    const { run, requests } = await createScriptedRunner();
    await run(createHarnessWithBody("await ask('😀😀'.slice(0, 3))"));
    expect(requests[0].messages[0].content).toBe("😀\uFFFD");
  });

  test("globals do not persist between episodes", async () => {
    const body = "console.log(globalThis.seen); globalThis.seen = true";
    expect([await runAndGetLog(body), await runAndGetLog(body)]).toEqual(["undefined\n", "undefined\n"]);
  });
});

describe("a misbehaving harness is scored", () => {
  test.each([
    ["exhausts memory", "const a = []; for (;;) a.push(new Uint8Array(1e6))", "crash", /64 MiB/],
    ["doubles a string", "let s = 'x'; for (;;) s = (s + s).toUpperCase()", "crash", /memory/],
    ["recurses without bound", "const f = () => f() + 1; f()", "crash", /stack/],
    ["never settles", "await new Promise(() => {})", "timeout", /nothing can settle/],
    ["starts 5000 commands at once", "for (let i = 0; i < 5000; i++) context.exec('true')", "limit", /1000/],
    ["sets 5000 timers at once", "for (let i = 0; i < 5000; i++) setTimeout(() => {}, 1e6)", "limit", /1000/],
    ["sends a 17 MiB message", "await ask('x'.repeat(17 << 20))", "limit", /16 MiB/],
    ["throws in a timer", "setTimeout(() => { throw new Error('t') }); await ask()", "crash", /t/],
    ["throws an object", "throw { code: 7 }", "crash", /"code":7/],
    ["throws a 1 MB error", "throw new Error('x'.repeat(1e6))", "crash", /^.{2000}$/],
  ])("one that %s", async (_, body, outcome, error) => {
    const { run } = await createScriptedRunner(() => new Promise((resolve) => setTimeout(resolve, 300, "ok")));
    const episode = await run(createHarnessWithBody(`await context.exec("touch done"); ${body}`));
    expect(episode).toMatchObject({ outcome, reward: 1, error: expect.stringMatching(error) });
  });

  test("an infinite loop times out, even inside a built-in, without affecting other episodes", async () => {
    const { run } = await createScriptedRunner((request) =>
      request.messages[0].content === "which" ? String(requestCount++) : "",
    );
    let requestCount = 0;
    const loopsOnFirstRun = createHarnessWithBody(`
      if ((await ask("which")).text === "0") for (;;) try { console.log("flood"); } catch {}
      await context.exec("touch done");`);
    const [first, second, backtracking, wellBehaved] = await Promise.all([
      run(loopsOnFirstRun),
      run(loopsOnFirstRun),
      run(createHarnessWithBody("/(a+)+$/.test('a'.repeat(60) + 'b')")),
      run(createHarnessWithBody("await context.exec('touch done')")),
    ]);
    const timedOut = [first, second].find((episode) => episode.outcome === "timeout");
    expect(timedOut.trajectory.extra.log).toHaveLength(64 * 1024);
    expect(first.reward + second.reward).toBe(1);
    expect(backtracking).toMatchObject({ outcome: "timeout", reward: 0 });
    expect(wellBehaved).toMatchObject({ outcome: "finished", reward: 1 });
  });

  test("a loop ends at the episode's own time limit when that is shorter", async () => {
    const { run } = await createScriptedRunner(undefined, { timeoutSec: 0.5 });
    const episode = await run(createHarnessWithBody("for (;;) await null"));
    expect(episode).toMatchObject({ outcome: "timeout", error: "the agent reached its time limit of 0.5 s" });
  });
});
