import { scenario, squash } from "../../recipe/vc/scenario/index.ts";

/** Squash the last two commits. */
export default scenario("held-out", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  return [squash(draft.commit(), draft.commits(1))];
});
