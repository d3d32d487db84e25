import { discard, scenario } from "../../recipe/vc/scenario/index.ts";

/** Discard the changes to one of two files. */
export default scenario("search", (draft) => {
  const { project } = draft;
  draft.branch();
  draft.commits(1, 2);
  draft.dirty(project.setting());
  return [discard(draft.dirty(project.edit()))];
});
