import { drop, scenario } from "../../recipe/vc/scenario/index.ts";

/** Drop the last commit and its changes. */
export default scenario("search", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  return [drop(draft.commit())];
});
