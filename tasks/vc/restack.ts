import { amend, drop, scenario } from "../../recipe/vc/scenario/index.ts";

/** Rewrite the lower two of three stacked branches, and keep all three stacked. */
export default scenario("search", (draft) => {
  const { project } = draft;
  draft.branch();
  const target = draft.commit();
  draft.commits(0, 1);
  draft.branch();
  draft.commit();
  const droppedCommit = draft.commit();
  draft.commits(0, 1);
  draft.branch();
  draft.commits(1, 2);
  const fix = draft.dirty(project.feature());
  draft.dirty(project.edit());
  return [amend(fix, target), drop(droppedCommit)];
});
