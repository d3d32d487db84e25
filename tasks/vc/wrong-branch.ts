import { copy, drop, scenario } from "../../recipe/vc/scenario/index.ts";

/** Move two commits from below the tip to another branch, preserving uncommitted changes. */
export default scenario("held-out", (draft) => {
  const { project } = draft;
  const to = draft.branch();
  draft.commits(1, 2);
  const from = draft.branch("main");
  draft.commits(0, 1);
  const movedCommits = [1, 2].map(() => {
    const commit = draft.commit();
    draft.commit();
    return commit;
  });
  draft.dirty(project.setting(), project.note());
  return [...movedCommits.map((commit) => copy(commit, { from, to })), ...movedCommits.map(drop)];
});
