import { pull, push, scenario } from "../../recipe/vc/scenario/index.ts";

/** Rebase unpushed commits onto a colleague's conflicting ones, without rewriting those, and push. */
export default scenario("held-out", (draft) => {
  const { dice, project } = draft;
  const conflicts = dice.shuffle([project.listClash(), project.settingClash("upstream")]);
  draft.branch();
  draft.commit();
  draft.publish();
  for (const { own, upstream } of conflicts) {
    draft.commit([own, project.edit(own.topic)]);
    draft.colleague([upstream, project.edit(upstream.topic)]);
  }
  draft.dirty(project.note());
  return [pull(conflicts), push()];
});
