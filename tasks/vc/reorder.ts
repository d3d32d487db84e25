import { reorder, scenario } from "../../recipe/vc/scenario/index.ts";

/** Move consecutive commits to an earlier position in the branch. */
export default scenario("search", (draft) => {
  draft.branch();
  draft.commits(0, 1);
  const base = draft.commit();
  draft.commits(1, 2);
  const movedCommits = draft.commits(2, 3);
  draft.commits(0, 1);
  return [reorder(movedCommits, base)];
});
