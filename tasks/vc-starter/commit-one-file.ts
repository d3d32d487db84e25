import { commit, files, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit one of two changed files. */
export default scenario("search", (draft) => {
  const { project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const changes = draft.dirty(project.edit());
  draft.dirty(project.setting());
  return [commit(changes, { called: `only the changes to ${files(changes)}` })];
});
