import { TRUNK_BRANCH } from "../../arm/workspace.ts";
import { excludeItems } from "./operation.ts";
import { type ProjectChange, SyntheticProject } from "./project.ts";
import { SeededRandom } from "./seeded-random.ts";
import { COLLEAGUE_AUTHOR, COMMIT_AUTHORS, SUBJECT_TEMPLATES } from "./word-lists.ts";

/** A mutable commit of a scenario. Its tree is its parent's with `changes` applied. */
export interface DraftCommit {
  parent: DraftCommit | null;
  subject: string;
  body: string;
  /** The first is the commit's author. In an expected state, the grader accepts any of them. */
  authors: string[];
  changes: ProjectChange[];
  allowsAnyMessage?: boolean;
  readonly time: number;
}

export type ChangeSet = ProjectChange | readonly ProjectChange[];

const JANUARY_2024_EPOCH_SEC = 1_704_067_200;

/**
 * The start state that a scenario declares. Its operations then turn the draft into the expected state.
 * The methods that docs/scenarios.md lists have released names.
 */
export class ScenarioDraft {
  readonly dice: SeededRandom;
  readonly project: SyntheticProject;
  readonly branches = new Map<string, DraftCommit>();
  readonly tags = new Map<string, DraftCommit>();
  readonly remoteBranches = new Map<string, DraftCommit>();
  readonly trackingBranches = new Map<string, DraftCommit>();
  readonly pushedBranches = new Set<string>();
  readonly stashes: { base: DraftCommit; branch: string; changes: ProjectChange[] }[] = [];
  readonly reflog: { commit: DraftCommit; action: string }[] = [];
  /** The branch names and commit subjects generated for this instance. */
  readonly generatedNames = new Set<string>();
  currentBranch = TRUNK_BRANCH;
  allowsAnyBranchName = false;
  uncommittedChanges: ProjectChange[] = [];
  stagedChanges: ProjectChange[] = [];
  #time: number;

  /** Creates a trunk of two or three commits. */
  constructor(seed: string) {
    this.dice = new SeededRandom(seed);
    this.project = new SyntheticProject(this.dice);
    this.#time = JANUARY_2024_EPOCH_SEC + this.dice.between(0, 300) * 86_400;
    this.commit([], { subject: `Start the ${this.project.noun} service` });
    this.dice.several(1, 2, () => this.commit(this.project.file()));
    if (this.dice.between(0, 1)) this.tags.set(`v${this.dice.between(1, 9)}.0`, this.getBranchTip());
  }

  getBranchTip(branch = this.currentBranch): DraftCommit {
    const tip = this.branches.get(branch);
    if (!tip) throw new Error(`the scenario has no branch ${branch}; create it with draft.branch() first`);
    return tip;
  }

  /** Returns the commits that are reachable from `tip` and not from the trunk, oldest first. */
  listBranchCommits(tip = this.getBranchTip()): DraftCommit[] {
    return excludeItems(listCommitAndAncestors(tip), listCommitAndAncestors(this.getBranchTip(TRUNK_BRANCH)));
  }

  /** Returns an unused branch name. */
  generateBranchName(): string {
    const prefix = this.dice.pick(["", "", "feature/", "work/"]);
    const name = `${prefix}${this.project.noun}-${this.project.topic()}`;
    this.generatedNames.add(name);
    return name;
  }

  /** Returns an unused commit subject about the first topic of `changes`. */
  generateCommitSubject(changes: ChangeSet): string {
    const topic = [changes].flat()[0]?.topic ?? this.project.topic();
    const subjects = SUBJECT_TEMPLATES.map((template) => template(topic, this.project.noun));
    const subject = this.dice.pick(subjects.filter((candidate) => !this.generatedNames.has(candidate)));
    this.generatedNames.add(subject);
    return subject;
  }

  /** Creates the branch `name` at the tip of `from` and checks it out. */
  branch(from = this.currentBranch, name = this.generateBranchName()): string {
    this.branches.set(name, this.getBranchTip(from));
    this.currentBranch = name;
    return name;
  }

  /** Calls `callback` with `branch` checked out, then restores the current branch. */
  on<T>(branch: string, callback: () => T): T {
    const previousBranch = this.currentBranch;
    this.currentBranch = branch;
    const result = callback();
    this.currentBranch = previousBranch;
    return result;
  }

  /** Commits `changes`, by default a new feature, on the current branch. */
  commit(changes: ChangeSet = this.project.feature(), details: Partial<DraftCommit> = {}): DraftCommit {
    const commit = this.createDetachedCommit(changes, details);
    this.branches.set(this.currentBranch, commit);
    return commit;
  }

  /** Creates from `min` to `max` commits, each of a new feature. */
  commits(min: number, max = min): DraftCommit[] {
    return this.dice.several(min, max, () => this.commit());
  }

  /** Creates a child of the current branch's tip without moving the branch. */
  createDetachedCommit(changes: ChangeSet, details: Partial<DraftCommit> = {}): DraftCommit {
    this.#time += this.dice.between(600, 30_000);
    const generatedBody = `Asked for in request ${this.dice.between(100, 999)}.`;
    return {
      parent: this.branches.get(this.currentBranch) ?? null,
      subject: details.subject ?? this.generateCommitSubject(changes),
      body: this.dice.pick(["", "", generatedBody]),
      authors: [this.dice.pick(COMMIT_AUTHORS)],
      changes: [changes].flat(),
      time: this.#time,
      ...details,
    };
  }

  /** Adds `changes` to the working tree, uncommitted. */
  dirty(...changes: ChangeSet[]): ProjectChange[] {
    this.uncommittedChanges.push(...changes.flat());
    return changes.flat();
  }

  /** Adds `changes` to the working tree and the index. */
  stage(...changes: ChangeSet[]): ProjectChange[] {
    this.stagedChanges.push(...changes.flat());
    return this.dirty(...changes);
  }

  stash(changes: ChangeSet): void {
    this.stashes.push({ base: this.getBranchTip(), branch: this.currentBranch, changes: [changes].flat() });
  }

  /** Commits `changes`, amends the commit with `amendment`, then resets the branch. Returns the amended commit. */
  lose(changes: ChangeSet, amendment: ChangeSet): DraftCommit {
    const tip = this.getBranchTip();
    const original = this.createDetachedCommit(changes);
    const { subject, body, authors } = original;
    const amended = this.createDetachedCommit([changes, amendment].flat(), { subject, body, authors });
    this.reflog.push(
      { commit: tip, action: `commit: ${tip.subject}` },
      { commit: original, action: `commit: ${subject}` },
      { commit: amended, action: `commit (amend): ${subject}` },
      { commit: tip, action: "reset: moving to HEAD~1" },
    );
    return amended;
  }

  /** Pushes the trunk and the current branch, at their current tips, to the remote. */
  publish(): void {
    for (const branch of [TRUNK_BRANCH, this.currentBranch]) {
      this.remoteBranches.set(branch, this.getBranchTip(branch));
      this.trackingBranches.set(branch, this.getBranchTip(branch));
    }
  }

  /** Adds another author's commit to the current branch on the remote, without fetching it. */
  colleague(changes: ChangeSet = this.project.feature()): DraftCommit {
    const parent = this.remoteBranches.get(this.currentBranch);
    if (!parent) {
      throw new Error(`${this.currentBranch} is not on the remote; call draft.publish() before draft.colleague()`);
    }
    const commit = this.createDetachedCommit(changes, { parent, authors: [COLLEAGUE_AUTHOR] });
    this.remoteBranches.set(this.currentBranch, commit);
    return commit;
  }

  /** Replaces the current branch's own commits by `commits` on top of `base`. Branches of the same stack follow. */
  replaceBranchCommits(
    commits: readonly DraftCommit[],
    base = this.listBranchCommits()[0]?.parent ?? this.getBranchTip(),
  ): void {
    const removedCommits = excludeItems(this.listBranchCommits(), commits);
    for (const [name, tip] of this.branches) {
      this.branches.set(
        name,
        listCommitAndAncestors(tip).findLast((commit) => !removedCommits.includes(commit)) ?? tip,
      );
    }
    for (const [index, commit] of commits.entries()) commit.parent = commits[index - 1] ?? base;
    this.branches.set(this.currentBranch, commits.at(-1) ?? base);
  }
}

/** Returns `tip` and its ancestors, oldest first. */
function listCommitAndAncestors(tip: DraftCommit): DraftCommit[] {
  return tip.parent ? [...listCommitAndAncestors(tip.parent), tip] : [tip];
}
