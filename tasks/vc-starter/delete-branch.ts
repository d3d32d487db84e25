import { deleteBranch, scenario } from "../../recipe/vc/scenario/index.ts";

/** Delete an unmerged branch. */
export default scenario("search", (draft) => {
  const unmergedBranch = draft.branch();
  draft.commit();
  draft.branch("main");
  draft.commits(1, 2);
  return [deleteBranch(unmergedBranch)];
});
