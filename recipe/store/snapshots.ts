import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildPopulationFromHistory, type PopulationMember } from "../search/population.ts";
import type { Step } from "../search/step.ts";
import type { CampaignStore } from "./store.ts";
import { buildCampaignSummary, type Summary } from "./summary.ts";

/** The cost of a write grows with the campaign, so writes are deferred and not part of a step's commit. */
const WRITE_DELAY_MS = 250;

/** Writes `summary.json` and `population.json` atomically. Lorimer never reads them. */
export class SnapshotWriter {
  readonly #store: CampaignStore;
  /** The committed steps. `addCommittedStep` extends this list. */
  readonly history: Step[];
  /** The content of `population.json`; undefined when a step has outdated it. */
  #members: PopulationMember[] | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(store: CampaignStore) {
    this.#store = store;
    this.history = store.listCommittedSteps();
    this.#scheduleSnapshotWrite();
  }

  addCommittedStep(step: Step): void {
    this.history.push(step);
    this.#members = undefined;
    this.#scheduleSnapshotWrite();
  }

  writeSummaryAndPopulation(): Summary {
    const store = this.#store;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const members = this.#members ?? buildPopulationFromHistory(this.history, store.getCampaignHeader().seedId);
    const summary = buildCampaignSummary(store, this.history, members);
    if (!store.isAtOriginalPath) return summary;
    writeFileAtomically(join(store.dir, "summary.json"), JSON.stringify(summary, null, 2));
    if (!this.#members) {
      const { campaignId, scripted, note, seedId, servedId } = summary;
      const population = { campaignId, scripted, note, seedId, servedId, members };
      writeFileAtomically(join(store.dir, "population.json"), JSON.stringify(population));
      this.#members = members;
    }
    return summary;
  }

  #scheduleSnapshotWrite(): void {
    this.#timer ??= setTimeout(() => {
      try {
        this.writeSummaryAndPopulation();
      } catch {
        // The write at the end of the run reports a persistent failure.
      }
    }, WRITE_DELAY_MS);
  }
}

function writeFileAtomically(path: string, text: string): void {
  writeFileSync(`${path}.tmp`, `${text}\n`);
  renameSync(`${path}.tmp`, path);
}
