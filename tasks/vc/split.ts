import { scenario, split, uncommit } from "../../recipe/vc/scenario/index.ts";

/** Split a commit below the tip into three, and leave its unrelated changes uncommitted. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const firstEdit = project.edit();
  const parts = dice.shuffle([[firstEdit], [project.edit(project.topic(), firstEdit)], project.feature()]);
  const topic = project.topic();
  const unrelatedChanges = [project.edit(topic), project.note(topic)];
  const target = draft.commit([...parts.flat(), ...unrelatedChanges], { subject: `Work on ${project.noun}s` });
  draft.commits(1, 2);
  return [uncommit(unrelatedChanges), split(target, parts)];
});
