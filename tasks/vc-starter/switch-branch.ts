import { scenario, switchBranch } from "../../recipe/vc/scenario/index.ts";

/** Check out another branch. */
export default scenario("held-out", (draft) => {
  const other = draft.branch();
  draft.commit();
  draft.branch("main");
  draft.commits(1, 2);
  return [switchBranch(other)];
});
