import { commit, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit all uncommitted changes as one commit. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const changes = draft.dirty(dice.several(1, 2, () => project.edit()));
  return [commit(changes, { called: "all uncommitted changes" })];
});
