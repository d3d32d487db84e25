import { amend, scenario } from "../../recipe/vc/scenario/index.ts";

/** Amend the last commit with an uncommitted change. */
export default scenario("search", (draft) => {
  const { project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const last = draft.commit();
  return [amend(draft.dirty(project.edit()), last, "all uncommitted changes")];
});
