import { commit, reword, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit exactly what is staged and reword an earlier commit, preserving the stashes. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  const earlier = draft.commit();
  dice.several(1, 2, () => draft.stash(project.edit()));
  draft.commits(1, 2);
  const interleaved = project.tangle(project.topic(), project.topic());
  const staged = draft.stage(interleaved.slice(0, 1), project.feature(), project.setting());
  draft.dirty(interleaved.slice(1), project.setting(), project.note(), project.ignored());
  return [commit(staged, { called: "exactly the changes that are staged now" }), reword(earlier)];
});
