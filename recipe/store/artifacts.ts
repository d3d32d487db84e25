import { mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { simpleGit } from "simple-git";
import { isDirectory } from "../harness/directory.ts";
import type { Files } from "../harness/harness.ts";

export const SERVED_REF = "refs/heads/served";
export const getCandidateRef = (id: string) => `refs/candidates/${id}`;

/** With the harness's files, these fields determine the commit's SHA. */
export interface CommitPlan {
  ref: string;
  harnessId: string;
  parent: string | null;
  message: string;
  /** Unix seconds. */
  time: number;
}

export interface ArtifactCommit extends CommitPlan {
  sha: string;
}

/** Objects are written under this temporary ref, so that no real ref moves. */
const STAGING_REF = "refs/staging";
const PACKED_REFS_FILE = "packed-refs";

/** `artifacts.git`. It is derived from the database, and can always be rebuilt from it. */
export class ArtifactRepository {
  readonly dir: string;
  readonly #getFiles: (harnessId: string) => Files;

  constructor(dir: string, getFiles: (harnessId: string) => Files) {
    this.dir = dir;
    this.#getFiles = getFiles;
  }

  /** Writes objects only. A plan's parent must exist, or be the `sha` of a plan before it. */
  async writeCommitObjects(plans: readonly (CommitPlan & { sha?: string })[]): Promise<ArtifactCommit[]> {
    if (plans.length === 0) return [];
    const marks = new Map(plans.map((plan, index) => [plan.sha, `:${index + 1}`]));
    const stream = plans.flatMap((plan, index) => [
      `reset ${STAGING_REF}\ncommit ${STAGING_REF}\nmark :${index + 1}\n`,
      `committer Lorimer <lorimer@localhost> ${plan.time} +0000\n`,
      ...encodeFastImportData(Buffer.from(plan.message.replaceAll("\0", ""))),
      plan.parent ? `from ${marks.get(plan.parent) ?? plan.parent}\ndeleteall\n` : "",
      ...[...this.#getFiles(plan.harnessId)].flatMap(([path, bytes]) => [
        `M 100644 inline ${quoteFastImportPath(path)}\n`,
        ...encodeFastImportData(bytes),
      ]),
      `\nget-mark :${index + 1}\n`,
    ]);
    const input = Buffer.concat([...stream, `reset ${STAGING_REF}\n\ndone\n`].map((part) => Buffer.from(part)));
    const shas = (await this.#runGit(["fast-import", "--quiet", "--done"], input)).split("\n");
    return plans.map((plan, index) => ({ ...plan, sha: shas[index] as string }));
  }

  /** Moves each ref to the last of its commits. */
  async updateRefs(commits: readonly ArtifactCommit[]): Promise<void> {
    if (commits.length === 0) return;
    const updates = [...getRefTips(commits)].map(([ref, sha]) => `update ${ref} ${sha}\n`);
    await this.#runGit(["update-ref", "--stdin"], `start\n${updates.join("")}commit\n`);
  }

  /** Restores `commits` and their refs. The caller must hold the driver lock. */
  async restoreArtifactCommits(commits: readonly ArtifactCommit[]): Promise<void> {
    try {
      return await this.#repairExistingRepository(commits);
    } catch {
      // Throws if the database cannot supply the files, because the repository may have the last copy.
      for (const { harnessId } of commits) this.#getFiles(harnessId);
      this.#deleteOrBackUpRepository();
    }
    mkdirSync(this.dir);
    await this.#runGit(["init", "--bare", "--object-format=sha1", "--initial-branch=served"]);
    await this.updateRefs(await this.writeCommitObjects(commits));
  }

  /** Throws if the repository is missing, or too damaged to keep. */
  async #repairExistingRepository(commits: readonly ArtifactCommit[]): Promise<void> {
    this.#removeGitLockAndTempFiles();
    const listing = await this.#runGit(["for-each-ref", "--format=%(HEAD) %(refname) %(objectname)"]);
    const actualTips = new Map(listing.split("\n").map((line) => line.slice(2).split(" ") as [string, string]));
    const tips = getRefTips(commits);
    if ([...tips].some(([ref, sha]) => actualTips.get(ref) !== sha)) {
      await this.updateRefs(await this.writeCommitObjects(commits));
    }
    const staleRefs = [...actualTips.keys()].filter((ref) => ref.startsWith(getCandidateRef("")) && !tips.has(ref));
    if (staleRefs.length > 0) {
      await this.#runGit(["update-ref", "--stdin"], staleRefs.map((ref) => `delete ${ref}\n`).join(""));
    }
    if (!listing.includes(`* ${SERVED_REF} `)) await this.#runGit(["symbolic-ref", "HEAD", SERVED_REF]);
    await this.#runGit(["fsck", "--no-dangling", "--progress"]);
  }

  /** Deletes the repository, or renames it if it has user refs, which the database cannot restore. */
  #deleteOrBackUpRepository(): void {
    const isLorimerOwnedGitRef = (ref: string) =>
      [SERVED_REF, STAGING_REF].includes(ref) || ref.startsWith(getCandidateRef(""));
    if (listRefsOnDisk(this.dir).every(isLorimerOwnedGitRef)) {
      rmSync(this.dir, { recursive: true, force: true });
      return;
    }
    const backupDir = mkdtempSync(`${this.dir}.damaged-`);
    renameSync(this.dir, backupDir);
    process.emitWarning(`${this.dir} is being rebuilt; your own branches and tags are in ${backupDir}`);
  }

  #removeGitLockAndTempFiles(): void {
    for (const path of readdirSync(this.dir, { recursive: true, encoding: "utf8" })) {
      if (/\.lock$|^objects\/.*(\.keep$|tmp_)|^fast_import_crash/.test(path)) {
        rmSync(join(this.dir, path), { recursive: true, force: true });
      }
    }
  }

  /** Uses a clean environment, so that the user's hooks, signing and other configuration do not apply. */
  #runGit(args: string[], input?: Buffer | string): Promise<string> {
    const env = { GIT_DIR: this.dir, GIT_CONFIG_NOSYSTEM: "1" };
    return simpleGit({
      baseDir: this.dir,
      input: () => input,
      allowEnvironment: Object.keys(env),
      errors: (error, { exitCode, stdErr }) =>
        exitCode === 0 ? error : new Error(`git ${args[0]} in ${this.dir}: ${stdErr.join("")}`),
    })
      .env({ PATH: process.env.PATH, ...env })
      .raw(args);
  }
}

/** Reads the ref files directly, because Git may refuse to open a corrupt repository. */
function listRefsOnDisk(dir: string): string[] {
  if (!isDirectory(dir)) return [];
  const files = readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(dir, join(parentPath, name)));
  const packed = files.includes(PACKED_REFS_FILE) ? readFileSync(join(dir, PACKED_REFS_FILE), "utf8") : "";
  const loose = files.filter((path) => path.startsWith("refs/"));
  return [...loose, ...(packed.match(/refs\/\S+(?=\n)/g) ?? [])];
}

function getRefTips(commits: readonly ArtifactCommit[]): Map<string, string> {
  return new Map(commits.map(({ ref, sha }) => [ref, sha]));
}

function encodeFastImportData(bytes: Buffer): (string | Buffer)[] {
  return [`data ${bytes.length}\n`, bytes, "\n"];
}

function quoteFastImportPath(path: string): string {
  return `"${path.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;
}
