import { existsSync, mkdirSync, statSync } from "node:fs";
import { join } from "node:path";
import type { z } from "zod";
import type { Harness } from "../harness/harness.ts";
import { type ChatRequest, chatRequestSchema, type SuccessfulRequestStore } from "../model/chat.ts";
import { type LedgerJournal, NO_SPEND, type Spend } from "../model/ledger.ts";
import type { Usage } from "../model/usage.ts";
import { type Proposal, proposalSchema, type Step, stepSchema } from "../search/step.ts";
import { getErrorMessage, InputError, PauseError } from "../util/errors.ts";
import { stringifyJsonWithStringTransform } from "../util/json.ts";
import type { Redact } from "../util/redaction.ts";
import { copyAsWellFormedUnicode } from "../util/truncate.ts";
import { type ArtifactCommit, ArtifactRepository, type CommitPlan, getCandidateRef, SERVED_REF } from "./artifacts.ts";
import { translateDatabaseErrors } from "./corruption.ts";
import { type Db, openDatabase, runDurableTransaction } from "./database.ts";
import { type EpisodeFiles, type EpisodeKey, getEpisodeDirectory, writeEpisodeFiles } from "./episode-files.ts";
import { acquireDriverLock } from "./lock.ts";
import { CampaignReader, getDatabasePath } from "./reader.ts";
import { toRedactedJson } from "./redacted-json.ts";
import {
  type CampaignHeader,
  type CampaignStatus,
  type EpisodeRow,
  headerSchema,
  statusSchema,
  type VerdictRow,
  verdictRowSchema,
} from "./rows.ts";

/** The exclusive writer of a campaign directory, from `open` to `close`. */
export class CampaignStore extends CampaignReader implements LedgerJournal, SuccessfulRequestStore {
  readonly #releaseLock: () => void;
  readonly #redact: Redact;
  readonly #artifacts = new ArtifactRepository(join(this.dir, "artifacts.git"), (id) => this.getHarness(id).files);

  readonly #inode = getDatabaseInode(this.dir);

  private constructor(dir: string, db: Db, releaseLock: () => void, redact: Redact) {
    super(dir, db);
    this.#releaseLock = releaseLock;
    this.#redact = redact;
  }

  static open(dir: string, redact: Redact): CampaignStore {
    try {
      mkdirSync(dir, { recursive: true });
    } catch (error) {
      throw new InputError(`cannot create ${dir} (${getErrorMessage(error)}); choose another --work`);
    }
    const releaseLock = translateDatabaseErrors(dir, () => acquireDriverLock(dir));
    if (!releaseLock) throw new InputError(`${dir} is in use by another driver; wait for it, or stop it`);
    try {
      return new CampaignStore(dir, openDatabase(getDatabasePath(dir), { readonly: false }), releaseLock, redact);
    } catch (error) {
      releaseLock();
      throw error;
    }
  }

  /** False once the directory was moved or deleted. The open database follows it, but paths do not. */
  get isAtOriginalPath(): boolean {
    return getDatabaseInode(this.dir) === this.#inode;
  }

  assertDirectoryNotMoved(): void {
    if (!this.isAtOriginalPath) throw createDirectoryMovedError(this.dir);
  }

  /** Inserts a new campaign. For a stored one, updates its settings and charges the calls that a crash left open. */
  recordRunStart(id: string, header: CampaignHeader, harnesses: readonly Harness[]): void {
    runDurableTransaction(this.db, () => {
      if (this.hasCampaign()) {
        const updated = { origin: header.origin, ...this.getCampaignHeader(), settings: header.settings };
        this.#executeSqlStatement(
          "UPDATE campaign SET header = ?",
          this.#serializeRedactedRecord(headerSchema, updated),
        );
        this.#saveSpend(this.getCampaignSpend({ inFlight: true }));
        this.#executeSqlStatement("DELETE FROM reservations");
        return;
      }
      this.#executeSqlStatement(
        "INSERT INTO campaign (id, served_id, header, spend, status) VALUES (?, ?, ?, ?, ?)",
        id,
        header.seedId,
        this.#serializeRedactedRecord(headerSchema, header),
        JSON.stringify(NO_SPEND),
        this.#serializeRedactedRecord(statusSchema, { state: "running", reason: "" }),
      );
      for (const harness of harnesses) this.#saveHarness(harness);
    });
  }

  /** Makes `artifacts.git` match the database. The seed is the first commit of `served`. */
  async repairArtifactRepository(): Promise<void> {
    const commits = this.queryRows<ArtifactCommit>(
      "SELECT ref, harness_id AS harnessId, parent, message, time, sha FROM commits ORDER BY seq",
    );
    await this.#artifacts.restoreArtifactCommits(commits);
    if (commits.length > 0) return;
    const { seedId } = this.getCampaignHeader();
    await this.#commitToDatabaseAndGit(
      [this.#buildArtifactCommitPlan(SERVED_REF, seedId, undefined, `Seed ${seedId}`)],
      () => {},
    );
  }

  async commitStep(step: Step): Promise<void> {
    this.assertDirectoryNotMoved();
    if (!existsSync(this.#artifacts.dir)) await this.repairArtifactRepository();
    const { proposal, decision, servedId } = step;
    const plans: CommitPlan[] = [];
    if (proposal?.kind === "candidate") {
      const message = `Candidate ${proposal.id}\n\n${proposal.hypothesis}`;
      const [parentSha] = this.queryColumn(
        "SELECT sha FROM commits WHERE harness_id = ? ORDER BY seq LIMIT 1",
        proposal.parentId,
      );
      plans.push(this.#buildArtifactCommitPlan(getCandidateRef(proposal.id), proposal.id, parentSha, message));
    }
    if (decision?.kind === "promote") {
      const [parentSha] = this.queryColumn(
        "SELECT sha FROM commits WHERE ref = ? ORDER BY seq DESC LIMIT 1",
        SERVED_REF,
      );
      plans.push(
        this.#buildArtifactCommitPlan(SERVED_REF, servedId, parentSha, `Serve ${servedId}\n\n${decision.reason}`),
      );
    }
    await this.#commitToDatabaseAndGit(plans, () => {
      this.#executeSqlStatement(
        "INSERT INTO steps VALUES (?, ?)",
        step.index,
        this.#serializeRedactedRecord(stepSchema, step),
      );
      this.#executeSqlStatement("UPDATE campaign SET served_id = ?", servedId);
    });
  }

  /** Returns the proposal as a resumed campaign will read it. */
  recordProposal(proposal: Proposal, harness: Harness | null): Proposal {
    const text = this.#serializeRedactedRecord(proposalSchema, proposal);
    runDurableTransaction(this.db, () => {
      if (harness) this.#saveHarness(harness);
      this.#executeSqlStatement("DELETE FROM replies WHERE attempt = ?", proposal.attempt);
      if (proposal.attempt === null) {
        this.#executeSqlStatement("INSERT INTO submissions SELECT count(*), ? FROM steps", text);
      } else this.#executeSqlStatement("INSERT INTO proposals VALUES (?, ?)", proposal.attempt, text);
    });
    return proposalSchema.parse(JSON.parse(text));
  }

  /** A record that an unfinished proposal attempt stored under the key `request`. */
  getReply(attempt: number, request: string): string | undefined {
    return this.queryColumn("SELECT reply FROM replies WHERE attempt = ? AND request = ?", attempt, request)[0];
  }

  /** The stored replies of `attempt`, in the order received. */
  listReplies(attempt: number): { request: string; reply: string }[] {
    return this.queryRows("SELECT request, reply FROM replies WHERE attempt = ? ORDER BY rowid", attempt);
  }

  recordReply(attempt: number, request: string, reply: string): void {
    this.#executeSqlStatement("INSERT INTO replies VALUES (?, ?, ?)", attempt, request, this.#redact(reply));
  }

  /** Requests that the target's endpoint answered, for use as controls in an outage. */
  listSuccessfulRequests(): ChatRequest[] {
    const texts = this.queryColumn("SELECT request FROM answered");
    return texts.flatMap((text) => chatRequestSchema.safeParse(JSON.parse(text)).data ?? []);
  }

  recordSuccessfulRequest(shape: string, request: ChatRequest): void {
    // A harness chooses the keys of a request, so none is exempt from redaction.
    const text = stringifyJsonWithStringTransform(request, this.#redact);
    this.#executeSqlStatement("INSERT OR REPLACE INTO answered VALUES (?, ?)", shape, text);
  }

  recordEpisode(row: EpisodeRow, files: EpisodeFiles): void {
    if (this.isAtOriginalPath) writeEpisodeFiles(getEpisodeDirectory(this.dir, row), files, this.#redact);
    const error = row.error && this.#redact(row.error);
    const toolCalls = row.toolCalls && JSON.stringify(row.toolCalls);
    runDurableTransaction(this.db, () => {
      this.#executeSqlStatement(
        `INSERT INTO episodes VALUES (NULL, @step, @phase, @harnessId, @task, @repeat, @outcome,
           @reward, @failureClass, @error, @calls, @tokens, @usd, @seconds, @commands, @toolCalls)`,
        { ...row, error, toolCalls },
      );
    });
  }

  recordVoidEpisode(key: EpisodeKey, reason: string): number {
    const insert = "INSERT INTO voids VALUES (@step, @phase, @harnessId, @task, @repeat, @reason, 0)";
    return this.#executeSqlStatement(insert, { ...key, reason: this.#redact(reason) });
  }

  /** Marks a void as isolated: a control succeeded just after it, so it was not an outage. */
  markVoidIsolated(entry: number): void {
    this.#executeSqlStatement("UPDATE voids SET isolated = 1 WHERE rowid = ?", entry);
  }

  /** Lists the episodes that have at least `times` isolated voids. */
  listVoidEpisodes(times: number): EpisodeKey[] {
    return this.queryRows(
      `SELECT step, phase, harness_id AS harnessId, task, repeat FROM voids WHERE isolated
       GROUP BY step, phase, harness_id, task, repeat HAVING count(*) >= ?`,
      times,
    );
  }

  recordVerdict(row: VerdictRow): void {
    runDurableTransaction(this.db, () => {
      this.#executeSqlStatement(
        "INSERT INTO verdicts VALUES (?, ?)",
        row.round,
        this.#serializeRedactedRecord(verdictRowSchema, row),
      );
    });
  }

  /** Whether no episode or proposal has been paid for. */
  hasNoBilledWork(): boolean {
    const { episodes, proposerCalls } = this.getCampaignCounts();
    return episodes.total + episodes.void + proposerCalls + this.getCampaignSpend().proposer.calls === 0;
  }

  setCampaignStatus(status: CampaignStatus): void {
    this.#executeSqlStatement("UPDATE campaign SET status = ?", this.#serializeRedactedRecord(statusSchema, status));
  }

  persistBudgetReservation(usage: Usage): number {
    return this.#executeSqlStatement("INSERT INTO reservations (usage) VALUES (?)", JSON.stringify(usage));
  }

  persistReservationSettlement(entry: number, spend: Spend): void {
    this.db.transaction(() => {
      this.#executeSqlStatement("DELETE FROM reservations WHERE entry = ?", entry);
      this.#saveSpend(spend);
    })();
  }

  override close(): void {
    super.close();
    this.#releaseLock();
  }

  /** Git objects, then the transaction that is the commit point, then Git refs. */
  async #commitToDatabaseAndGit(plans: CommitPlan[], write: () => void): Promise<void> {
    const commits = await this.#artifacts.writeCommitObjects(plans);
    runDurableTransaction(this.db, () => {
      write();
      const insert = "INSERT INTO commits VALUES (NULL, @ref, @harnessId, @parent, @message, @time, @sha)";
      for (const commit of commits) this.#executeSqlStatement(insert, commit);
    });
    await this.#artifacts.updateRefs(commits);
  }

  #buildArtifactCommitPlan(ref: string, harnessId: string, parent: string | undefined, message: string): CommitPlan {
    return {
      ref,
      harnessId,
      parent: parent ?? null,
      // Lone surrogates are replaced first, so that the stored message rebuilds the same commit.
      message: copyAsWellFormedUnicode(`${this.#redact(message).trim()}\n`),
      time: Math.floor(Date.now() / 1000),
    };
  }

  #saveHarness({ id, files }: Harness): void {
    for (const file of files) this.#executeSqlStatement("INSERT OR IGNORE INTO files VALUES (?, ?, ?)", id, ...file);
  }

  #saveSpend(spend: Spend): void {
    this.#executeSqlStatement("UPDATE campaign SET spend = ?", JSON.stringify(spend));
  }

  #executeSqlStatement(source: string, ...values: unknown[]): number {
    return Number(this.prepareStatement(source).run(...values).lastInsertRowid);
  }

  /** Stores only the keys that `schema` declares, so an internal field cannot enter the format. */
  #serializeRedactedRecord<T>(schema: z.ZodType<T>, value: T): string {
    return toRedactedJson(schema.parse(value), this.#redact);
  }
}

export function createDirectoryMovedError(dir: string): PauseError {
  return new PauseError(`${dir} was moved or deleted while in use; resume it at its new path`);
}

function getDatabaseInode(dir: string): bigint | undefined {
  return statSync(getDatabasePath(dir), { bigint: true, throwIfNoEntry: false })?.ino;
}
