import { scenario, transfer } from "../../recipe/vc/scenario/index.ts";

/** Move one hunk of a commit to an earlier commit, and another to a later one. */
export default scenario("held-out", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  const earlier = draft.commit();
  draft.commits(0, 1);
  const keptEdit = project.edit();
  const [forEarlier, forLater] = [project.edit(project.topic(), keptEdit), project.feature()];
  const source = draft.commit([keptEdit, forEarlier, ...forLater]);
  const later = draft.commit();
  draft.commits(0, 1);
  draft.dirty(project.setting(), project.ignored());
  return dice.shuffle([transfer(forEarlier, source, earlier), transfer(forLater, source, later)]);
});
