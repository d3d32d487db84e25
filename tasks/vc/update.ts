import { rebase, scenario } from "../../recipe/vc/scenario/index.ts";

/** Rebase a branch that has uncommitted changes, resolving a conflict in each of two commits. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  const conflicts = dice.shuffle([project.listClash(), project.settingClash("own")]);
  draft.branch();
  for (const { own, upstream } of conflicts) {
    draft.commit([own, project.edit(own.topic)]);
    draft.on("main", () => draft.commit([upstream, project.setting()]));
  }
  draft.dirty(project.edit(), project.note());
  return [rebase(conflicts)];
});
