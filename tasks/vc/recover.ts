import { recover, scenario } from "../../recipe/vc/scenario/index.ts";

/** Recover a commit from the reflog, which also contains an older version of it and other lost commits. */
export default scenario("held-out", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const createLostCommit = () => {
    const topic = project.topic();
    return draft.lose(project.edit(topic), project.file(topic));
  };
  dice.several(0, 1, createLostCommit);
  const target = createLostCommit();
  createLostCommit();
  draft.dirty(project.setting(), project.note());
  return [recover(target)];
});
