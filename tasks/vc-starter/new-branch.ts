import { createBranch, scenario } from "../../recipe/vc/scenario/index.ts";

/** Create a branch and check it out. */
export default scenario("search", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  return [createBranch()];
});
