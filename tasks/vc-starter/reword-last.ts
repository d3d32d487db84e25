import { reword, scenario } from "../../recipe/vc/scenario/index.ts";

/** Change the last commit's message. */
export default scenario("search", (draft) => {
  draft.branch();
  draft.commits(1, 2);
  return [reword(draft.commit())];
});
