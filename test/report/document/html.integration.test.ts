import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { renderHtmlReport } from "../../../recipe/report/document/html.ts";
import { buildReportDataForCampaigns } from "../../../recipe/report/report-data.ts";
import { SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { CHROMIUM_PATH, launchBrowser } from "../../support/browser.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { createCampaignStoreFixture, createTasksFromNames } from "../../support/recorded-campaign.ts";
import { recordTempCampaign } from "../../support/report-fixtures.ts";

const MARKUP_TEXT = `</title></svg></pre><img src=x><script>document.title="run"</script>"'&amp;`;

describe.skipIf(!CHROMIUM_PATH && !process.env.CI)("the HTML report (needs chromium on PATH)", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  /** `problems` collects every console message, and every request except the page's own. */
  async function openReport(directories: string[], options: BrowserContextOptions = {}) {
    const path = join(createTempDirectory(), "report.html");
    writeFileSync(path, renderHtmlReport(buildReportDataForCampaigns(directories)));
    const page = await browser.newPage({ offline: true, ...options });
    onTestFinished(() => page.close());
    const url = pathToFileURL(path).href;
    const problems: string[] = [];
    page.on("request", (request) => request.url() !== url && problems.push(request.url()));
    page.on("console", (message) => problems.push(message.text()));
    await page.goto(url);
    return { page, problems };
  }

  test("shows every section, starting with the verdict, and makes no request", async () => {
    const { page, problems } = await openReport([await recordTempCampaign({ passRates: [0, 1, 0] })]);
    expect(await page.locator("h2").allTextContents()).toEqual([
      "Verdict",
      "Search scores",
      "Candidates",
      "Task grid",
      "Tools used",
      "Failure classes",
      "Commit graphs",
      "Trajectories",
      "Cost",
      "Set-up",
    ]);
    expect(await page.locator(".verdict").innerText()).toMatch(/^Better: .*95% interval/);
    expect(await page.locator(".warning").innerText()).toBe(SCRIPTED_NOTE);
    expect(await page.locator("figure svg").count()).toBe(4);
    const row = page.locator(".grid tbody tr").first().locator("td");
    expect(await row.allTextContents()).toEqual(["0.00", "0.00", "1.00", "0.00"]);
    const getHeadingBox = (name: string) => page.getByRole("heading", { name, exact: true }).boundingBox();
    expect((await getHeadingBox("Failing"))?.y).toBe((await getHeadingBox("Passing"))?.y);
    expect(problems).toEqual([]);
  });

  test("opens a candidate's diff from its dot in the lineage", async () => {
    const { page } = await openReport([await recordTempCampaign({ passRates: [0, 1] })]);
    const added = page.locator("ins", { hasText: "+Attempt 1" });
    expect(await added.isVisible()).toBe(false);
    await page.locator("svg a[href] circle").first().click();
    await added.waitFor();
  });

  test("escapes text from models and tasks", async () => {
    const header = {
      tasks: createTasksFromNames([MARKUP_TEXT, "constructor", "b"]),
      arm: MARKUP_TEXT,
      model: MARKUP_TEXT,
    };
    const options = { passRates: [0, 1], text: `${MARKUP_TEXT}\u202e`, header, heldOut: [MARKUP_TEXT] };
    const first = await recordTempCampaign(options);
    for (const directories of [[first], [first, await recordTempCampaign({ passRates: [1] }, "c2")]]) {
      const { page, problems } = await openReport(directories);
      expect(await page.locator("img, script").count()).toBe(0);
      expect(await page.title()).not.toBe("run");
      expect(await page.locator("li", { hasText: "Idea 2" }).innerText()).toContain(MARKUP_TEXT);
      expect(await page.locator("svg a title").last().textContent()).toContain("Idea");
      expect(await page.locator("svg a title", { hasText: MARKUP_TEXT }).count()).toBe(2);
      expect(await page.content()).not.toContain("\u202e");
      expect(problems).toEqual([]);
    }
  });

  test("blocks an inserted script and image by its content security policy", async () => {
    const { page } = await openReport([await recordTempCampaign({ passRates: [0] })]);
    const violations = await page.evaluate(`new Promise((resolve) => {
      const seen = [];
      document.addEventListener("securitypolicyviolation", (event) => {
        if (seen.push(event.effectiveDirective) === 2) resolve(seen.sort());
      });
      const script = Object.assign(document.createElement("script"), { text: "1" });
      document.body.append(script, Object.assign(new Image(), { src: "data:," }));
    })`);
    expect(violations).toEqual(["img-src", "script-src-elem"]);
  });

  test("applies the color scheme to the page and the charts, and fits a 390 px viewport", async () => {
    const directory = await recordTempCampaign({ passRates: [1], text: "long".repeat(200) });
    const colors = [];
    for (const colorScheme of ["light", "dark"] as const) {
      const { page } = await openReport([directory], { colorScheme, viewport: { width: 390, height: 800 } });
      expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(390);
      colors.push(
        await page.evaluate<string[]>(`[
          getComputedStyle(document.body).backgroundColor,
          getComputedStyle(document.querySelector("circle")).fill,
        ]`),
      );
    }
    expect(new Set(colors.flat()).size).toBe(4);
  });

  test("renders a campaign that has no steps", async () => {
    const directory = join(createTempDirectory(), "c1");
    (await createCampaignStoreFixture(directory)).close();
    const { page, problems } = await openReport([directory]);
    expect(await page.locator("main").innerText()).toContain("No verdict");
    expect(await page.content()).not.toMatch(/NaN|undefined/);
    expect(problems).toEqual([]);
  });
});
