import { commit, files, scenario } from "../../recipe/vc/scenario/index.ts";

/** Commit an untracked file. */
export default scenario("held-out", (draft) => {
  const { project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const changes = draft.dirty(project.file());
  return [commit(changes, { called: `the new file ${files(changes)}` })];
});
