import { commit, createBranch, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit one topic on a new branch. One file contains both that topic's hunk and another's. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  const topic = project.topic();
  const sharedFileEdit = project.edit(topic);
  const selectedChanges = draft.dirty(sharedFileEdit, project.edit(topic), project.file(topic));
  draft.dirty(project.edit(project.topic(), sharedFileEdit), project.setting(), project.note());
  draft.dirty(dice.several(0, 1, () => project.edit()));
  return [createBranch({ freeName: true }), commit(selectedChanges, { freeMessage: true })];
});
