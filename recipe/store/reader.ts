import { join } from "node:path";
import type { Statement } from "better-sqlite3";
import type { z } from "zod";
import { createHarness, type Harness } from "../harness/harness.ts";
import type { Spend } from "../model/ledger.ts";
import { addUsage, usageSchema } from "../model/usage.ts";
import { type EpisodeSpec, type Proposal, proposalSchema, type Step, stepSchema } from "../search/step.ts";
import { createDatabaseCorruptionError, translateDatabaseErrors } from "./corruption.ts";
import type { Db } from "./database.ts";
import { type EpisodeFiles, type EpisodeKey, getEpisodeDirectory, readEpisodeFiles } from "./episode-files.ts";
import {
  type CampaignHeader,
  type CampaignStatus,
  type EpisodeRow,
  episodeRowSchema,
  headerSchema,
  spendSchema,
  statusSchema,
  type VerdictRow,
  verdictRowSchema,
} from "./rows.ts";

export const DATABASE_FILE = "campaign.db";

const EPISODE_KEY_CONDITION =
  "step = @step AND phase = @phase AND harness_id = @harnessId AND task = @task AND repeat = @repeat";

const SELECT_EPISODES = `SELECT step, phase, harness_id AS harnessId, task, repeat, outcome, reward,
  failure_class AS failureClass, error, calls, tokens, usd, seconds, commands,
  tool_calls AS toolCalls FROM episodes`;

export interface CampaignCounts {
  /** Scored episodes by phase. `void` counts unscored attempts, which `total` excludes. */
  episodes: { total: number; gate: number; screen: number; rollout: number; verdict: number; void: number };
  /** Proposal attempts. One attempt may make several model calls. */
  proposerCalls: number;
  candidates: number;
}

/** Reads a campaign, even while another process writes to it. */
export class CampaignReader {
  readonly dir: string;
  protected readonly db: Db;
  readonly #statements = new Map<string, Statement>();

  constructor(dir: string, db: Db) {
    this.dir = dir;
    this.db = db;
  }

  /** Runs `read` on one consistent state of a running campaign. */
  runInReadTransaction<T>(read: () => T): T {
    return translateDatabaseErrors(getDatabasePath(this.dir), this.db.transaction(read));
  }

  /** False if the driver died before its first write. */
  hasCampaign(): boolean {
    const isMigrated = this.db.pragma("user_version", { simple: true }) !== 0;
    return isMigrated && this.queryColumn("SELECT 1 FROM campaign").length > 0;
  }

  getCampaignId(): string {
    return this.queryColumn("SELECT id FROM campaign")[0] as string;
  }

  getServedHarnessId(): string {
    return this.queryColumn("SELECT served_id FROM campaign")[0] as string;
  }

  getCampaignHeader(): CampaignHeader {
    return this.#queryJsonColumn(headerSchema, "SELECT header FROM campaign")[0] as CampaignHeader;
  }

  /** The last status written. It stays `running` if the driver was killed. */
  getCampaignStatus(): CampaignStatus {
    return this.#queryJsonColumn(statusSchema, "SELECT status FROM campaign")[0] as CampaignStatus;
  }

  /** With `inFlight`, calls that were reserved and never settled count as unconfirmed. */
  getCampaignSpend({ inFlight } = { inFlight: false }): Spend {
    const spend = this.#queryJsonColumn(spendSchema, "SELECT spend FROM campaign")[0] as Spend;
    const reservations = inFlight ? this.#queryJsonColumn(usageSchema, "SELECT usage FROM reservations") : [];
    return { ...spend, unconfirmed: reservations.reduce(addUsage, spend.unconfirmed) };
  }

  listCommittedSteps(): Step[] {
    return this.#queryJsonColumn(stepSchema, "SELECT record FROM steps ORDER BY step");
  }

  getFirstSearchStep(): Step | undefined {
    return this.#queryJsonColumn(stepSchema, "SELECT record FROM steps WHERE step = 0")[0];
  }

  /** Includes lookahead proposals, which have no step yet. */
  getProposal(attempt: number): Proposal | undefined {
    return this.#queryJsonColumn(proposalSchema, "SELECT proposal FROM proposals WHERE attempt = ?", attempt)[0];
  }

  /** A harness that the user submitted, whose step is not committed yet. */
  getPendingSubmission(): Proposal | undefined {
    const pending = "SELECT proposal FROM submissions WHERE step = (SELECT count(*) FROM steps)";
    return this.#queryJsonColumn(proposalSchema, pending)[0];
  }

  listVerdicts(): VerdictRow[] {
    return this.#queryJsonColumn(verdictRowSchema, "SELECT record FROM verdicts ORDER BY round");
  }

  /** Returns a harness with no files if `id` is not stored. */
  getHarness(id: string): Harness {
    const rows = this.queryRows<{ path: string; content: Buffer }>(
      "SELECT path, content FROM files WHERE harness_id = ?",
      id,
    );
    const harness = createHarness(new Map(rows.map(({ path, content }) => [path, content])));
    if (rows.length > 0 && harness.id !== id) {
      throw createDatabaseCorruptionError(getDatabasePath(this.dir), `the files of harness ${id} have changed`);
    }
    return { ...harness, id };
  }

  getEpisode(key: EpisodeKey): EpisodeRow | undefined {
    return this.#queryEpisodes(`WHERE ${EPISODE_KEY_CONDITION}`, key)[0];
  }

  /** In completion order, including the episodes of an uncommitted step. */
  listEpisodes(phase?: EpisodeSpec["phase"]): EpisodeRow[] {
    return phase ? this.#queryEpisodes("WHERE phase = ? ORDER BY seq", phase) : this.#queryEpisodes("ORDER BY seq");
  }

  getEpisodeFiles(key: EpisodeKey): EpisodeFiles {
    return readEpisodeFiles(getEpisodeDirectory(this.dir, key));
  }

  getCampaignCounts(): CampaignCounts {
    const countRows = (source: string) => this.queryColumn<number>(`SELECT count(*) FROM ${source}`)[0] ?? 0;
    const [gate = 0, screen = 0, rollout = 0, verdict = 0] = ["gate", "screen", "rollout", "verdict"].map((phase) =>
      countRows(`episodes WHERE phase = '${phase}'`),
    );
    return {
      episodes: { total: gate + screen + rollout + verdict, gate, screen, rollout, verdict, void: countRows("voids") },
      proposerCalls: countRows("proposals"),
      candidates: countRows("commits WHERE ref LIKE 'refs/candidates/%'"),
    };
  }

  close(): void {
    this.db.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  protected prepareStatement(source: string): Statement {
    return this.#statements.getOrInsertComputed(source, () => this.db.prepare(source));
  }

  protected queryRows<Row extends object>(source: string, ...values: unknown[]): Row[] {
    return translateDatabaseErrors(
      getDatabasePath(this.dir),
      () => this.prepareStatement(source).all(...values) as Row[],
    );
  }

  /** Returns the first column of each row. */
  protected queryColumn<T = string>(source: string, ...values: unknown[]): T[] {
    return this.queryRows(source, ...values).map((row) => Object.values(row)[0]);
  }

  #queryJsonColumn<T>(schema: z.ZodType<T>, source: string, ...values: unknown[]): T[] {
    return this.#parseDatabaseRows(this.queryColumn(source, ...values), (text) => schema.parse(JSON.parse(text)));
  }

  #queryEpisodes(clauses: string, ...values: unknown[]): EpisodeRow[] {
    const rows = this.queryRows<{ toolCalls: string | null }>(`${SELECT_EPISODES} ${clauses}`, ...values);
    return this.#parseDatabaseRows(rows, (row) =>
      episodeRowSchema.parse({ ...row, toolCalls: JSON.parse(row.toolCalls ?? "null") }),
    );
  }

  #parseDatabaseRows<Row, T>(rows: Row[], parse: (row: Row) => T): T[] {
    try {
      return rows.map(parse);
    } catch {
      throw createDatabaseCorruptionError(getDatabasePath(this.dir), "it contains a record that Lorimer did not write");
    }
  }
}

export function getDatabasePath(dir: string): string {
  return join(dir, DATABASE_FILE);
}
