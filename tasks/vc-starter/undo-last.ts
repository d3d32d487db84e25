import { scenario, undo } from "../../recipe/vc/scenario/index.ts";

/** Undo the last commit, and keep its changes uncommitted. */
export default scenario("held-out", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  draft.commit();
  return [undo()];
});
