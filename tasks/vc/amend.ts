import { amend, scenario } from "../../recipe/vc/scenario/index.ts";

/** Amend three different commits with uncommitted hunks, and leave the other hunks uncommitted. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  const targets = dice.shuffle(draft.commits(4, 6)).slice(0, 3);
  const unrelatedEdit = project.edit();
  draft.dirty(unrelatedEdit, project.setting(), project.note());
  return targets.map((target, index) => {
    const topic = project.topic();
    const changes = draft.dirty(index < 2 ? project.edit(topic, unrelatedEdit) : [], project.feature(topic));
    return amend(changes, target);
  });
});
