import { renameBranch, scenario } from "../../recipe/vc/scenario/index.ts";

/** Rename the current branch. */
export default scenario("held-out", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  return [renameBranch()];
});
