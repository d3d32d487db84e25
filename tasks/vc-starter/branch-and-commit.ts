import { commit, createBranch, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit uncommitted changes from the trunk on a new branch. */
export default scenario("held-out", (draft) => {
  const { project } = draft;
  const changes = draft.dirty(project.edit());
  return [createBranch(), commit(changes, { called: "all uncommitted changes" })];
});
