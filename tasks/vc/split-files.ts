import { scenario, split } from "../../recipe/vc/scenario/index.ts";

/** Split a commit that contains a rename, a mode change, a binary change and a deletion. */
export default scenario("held-out", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  draft.commits(0, 1);
  const changes = dice.shuffle([project.rename(), project.chmod(), project.binary(), project.removal()]);
  const splitIndex = dice.between(1, 3);
  const parts = [changes.slice(0, splitIndex), changes.slice(splitIndex)].map((part) => [...part, project.edit()]);
  const target = draft.commit(parts.flat(), { subject: `Reorganise the ${project.noun} files` });
  draft.commits(1, 2);
  draft.dirty(project.note());
  return [split(target, parts)];
});
