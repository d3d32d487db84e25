import { push, scenario } from "../../recipe/vc/scenario/index.ts";

/** Push new commits. */
export default scenario("held-out", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  draft.publish();
  draft.commits(1, 2);
  return [push()];
});
