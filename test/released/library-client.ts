// Calls each function of the library and prints the results as JSON. `scenarios.ts` runs it in a
// project directory: node library-client.ts LIBRARY_ENTRY BASE_URL
import { pathToFileURL } from "node:url";
import type { CampaignOptions, Event } from "../../recipe/index.ts";

const [entry = "", baseUrl] = process.argv.slice(2);
const library: typeof import("../../recipe/index.ts") = await import(pathToFileURL(entry).href);

const events: Event[] = [];
const callbackArguments: Record<string, unknown> = {};
let hasThrownVoid = false;

/** Task `size-N` passes if `size.txt` holds at least N. The first attempt proposes a duplicate. */
const options: CampaignOptions = {
  seed: "seed",
  iterations: 1,
  repeats: 1,
  verdictRepeats: 1,
  workers: 1,
  episodes: {
    name: "sizes",
    tasks: [1, 2, 3].map((size) => ({ name: `size-${size}`, instruction: `Reach ${size}.` })),
    run(episode) {
      callbackArguments.run ??= getMemberTypes(episode);
      callbackArguments.harness ??= getMemberTypes(episode.harness);
      callbackArguments.task ??= episode.task;
      if (!hasThrownVoid) {
        hasThrownVoid = true;
        throw new library.VoidError("server", "injected failure");
      }
      const size = Number(episode.harness.files.get("size.txt"));
      return size >= Number(episode.task.name.slice("size-".length))
        ? { reward: 1, tokens: size }
        : { reward: 0, tokens: size, failureClass: "too-small", report: "size is too small" };
    },
  },
  async propose(request) {
    callbackArguments.propose ??= getMemberTypes(request);
    callbackArguments.evidence ??= getMemberTypes(request.evidence);
    const { parentId, attempt } = request;
    const files = new Map([["size.txt", Buffer.from(String(attempt))]]);
    return { kind: "draft", parentId, files, hypothesis: "Larger passes more.", usage: null };
  },
};
const measurement = { tasksRoot: "tasks", task: ["write-1", "write-2"], repeats: 1, workers: 1 };
const model = { model: "mock-target", baseUrl };

const dryRun = await library.dryRun(options);
const campaign = await library.runCampaign({ ...options, onEvent: (event) => events.push(event) });
const { episodes, propose } = options;
const results = {
  exports: getMemberTypes(library),
  dryRun,
  runCampaign: campaign,
  events,
  callbackArguments,
  resumeCampaign: await library.resumeCampaign(campaign.dir, { episodes, propose }),
  submitHarness: await library.submitHarness(campaign.dir, { episodes, harness: "submission" }),
  exportHarness: await library.exportHarness({ dir: campaign.dir, out: "exported" }),
  evaluate: await library.evaluate({ ...measurement, harness: "oracle" }),
  compare: await library.compare({ ...measurement, ...model, a: "nop", b: "vanilla" }),
  rejectsWithInputError: await library
    .dryRun({ ...options, repeats: 0 })
    .catch((error) => error instanceof library.InputError),
};
console.log(JSON.stringify(results));

function getMemberTypes(value: object): Record<string, string> {
  const members = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(members.map(([key, item]) => [key, item === null ? "null" : typeof item]));
}
