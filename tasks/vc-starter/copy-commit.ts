import { copy, scenario } from "../../recipe/vc/scenario/index.ts";

/** Cherry-pick another branch's last commit. */
export default scenario("held-out", (draft) => {
  const from = draft.branch();
  draft.commits(0, 1);
  const source = draft.commit();
  const to = draft.branch("main");
  draft.commits(1, 2);
  return [copy(source, { from, to })];
});
