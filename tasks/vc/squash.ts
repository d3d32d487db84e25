import { scenario, squash } from "../../recipe/vc/scenario/index.ts";

/** Squash two ranges of commits into one commit each. */
export default scenario("search", (draft) => {
  const { dice } = draft;
  draft.branch();
  const operations = dice.shuffle([1, 2]).map((descendantCount) => {
    draft.commit();
    return squash(draft.commit(), draft.commits(descendantCount));
  });
  draft.commits(0, 1);
  return operations;
});
