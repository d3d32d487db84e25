import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { readDirectoryFiles } from "../../../recipe/harness/directory.ts";
import { decodeUtf8Text } from "../../../recipe/harness/harness.ts";
import { writeCampaignToResultsDirectory } from "../../../recipe/report/export/publish.ts";
import { readCampaignSummary, SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";
import { createTempDirectory } from "../../support/cli.ts";
import { createCampaignStoreFixture, runSimulatedCampaign } from "../../support/recorded-campaign.ts";
import { computeHarnessId, recordTempCampaign } from "../../support/report-fixtures.ts";

const settings = {
  tasksRoot: "/srv/a team/tasks",
  seed: "seeds/secret-project",
  model: "/srv/models/small.gguf",
  baseUrl: "http://user:hunter2@gpu-box.invalid:8080/v1",
  proposerCommand: "KEY=hunter2 /srv/bin/propose",
  environmentKwarg: { token: "hunter2", cpus: "2" },
  price: { input: 1, output: 2.5 },
  iterations: 1,
};

test("writes the table, the verdict, both harnesses and the command", async () => {
  const directory = await recordTempCampaign({ passRates: [0, 1], settings });
  const out = writeCampaignToResultsDirectory(directory, join(createTempDirectory(), "results"));
  const page = readFileSync(join(out, "README.md"), "utf8");
  expect(computeHarnessId(join(out, "harness"))).toBe(readCampaignSummary(directory)?.servedId);
  expect(computeHarnessId(join(out, "seed"))).toBe(readCampaignSummary(directory)?.seedId);
  expect(page).toContain("**Better: ");
  expect(page).toMatch(/^\| 2 \| \w+ \| \w+ \| served \|/m);
  expect(page).toContain(SCRIPTED_NOTE);
  expect(page).toContain("lorimer --tasks-root TASKS_ROOT --seed SEED --model small.gguf");
  expect(page).toContain("--price 1,2.5");
  expect(page).toContain("--environment-kwarg token=VALUE --environment-kwarg cpus=2");
});

test.each([
  ["terminal", "terminal"],
  ["harness", "SEED"],
])(
  "names the seed only if it is built in, because the published harness/ is the served one: %s",
  async (seed, expected) => {
    const directory = await recordTempCampaign({ passRates: [0, 1], settings: { seed } });
    const page = readFileSync(
      join(writeCampaignToResultsDirectory(directory, createTempDirectory()), "README.md"),
      "utf8",
    );
    expect(page).toContain(`--seed ${expected}`);
  },
);

test("redacts every path, URL and key of a failed campaign", async () => {
  vi.stubEnv("SOME_API_KEY", "not-a-real-key-123");
  onTestFinished(() => void vi.unstubAllEnvs());
  const directory = join(createTempDirectory(), "c1");
  const store = await createCampaignStoreFixture(directory, { settings, header: { model: settings.model } });
  const text = `See ${directory}/x, /srv/a team/tasks/t, /var/lib/y, https://docs.invalid/z, gpu-box.invalid:8080 and not-a-real-key-123`;
  await runSimulatedCampaign(store, { passRates: [0], text });
  store.setCampaignStatus({ state: "failed", reason: "account org-42 is closed" });
  store.close();
  const publishedText = [
    ...readDirectoryFiles(writeCampaignToResultsDirectory(directory, createTempDirectory())).values(),
  ]
    .map(decodeUtf8Text)
    .join();
  expect(publishedText).toContain("State: failed");
  expect(publishedText).toContain("Idea 1: See ");
  expect(publishedText).not.toMatch(/\/srv|\/var|team|lorimer-test|invalid[:/]|hunter2|real-key|org-42|secret-p/);
});

test("refuses a harness that names the campaign's server, and writes nothing", async () => {
  const seedFiles = { "prompt.md": "Ask gpu-box.invalid:8080." };
  const directory = await recordTempCampaign({ passRates: [0], settings, seedFiles });
  const resultsDirectory = createTempDirectory();
  expect(() => writeCampaignToResultsDirectory(directory, resultsDirectory)).toThrow(/harness\/prompt\.md contains/);
  expect(readdirSync(resultsDirectory)).toEqual([]);
});

test("is idempotent, and adds a suffix if the directory exists with other content", async () => {
  const directory = await recordTempCampaign({ passRates: [1] });
  const resultsDirectory = createTempDirectory({ "c1/README.md": "mine" });
  mkdirSync(join(resultsDirectory, "other"));
  expect(writeCampaignToResultsDirectory(directory, resultsDirectory)).toBe(join(resultsDirectory, "c1.2"));
  expect(writeCampaignToResultsDirectory(directory, resultsDirectory)).toBe(join(resultsDirectory, "c1.2"));
  expect(readFileSync(join(resultsDirectory, "c1", "README.md"), "utf8")).toBe("mine");
});

test("reuses a published directory that differs only in README.md, and does not overwrite it", async () => {
  const directory = await recordTempCampaign({ passRates: [1] });
  const resultsDirectory = createTempDirectory();
  const out = writeCampaignToResultsDirectory(directory, resultsDirectory);
  writeFileSync(join(out, "README.md"), "an earlier release's wording");
  expect(writeCampaignToResultsDirectory(directory, resultsDirectory)).toBe(out);
  expect(readFileSync(join(out, "README.md"), "utf8")).toBe("an earlier release's wording");

  writeFileSync(join(out, "summary.json"), "{}");
  expect(writeCampaignToResultsDirectory(directory, resultsDirectory)).toBe(`${out}.2`);
});
