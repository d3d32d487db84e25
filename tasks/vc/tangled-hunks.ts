import { commit, scenario } from "../../recipe/vc/scenario/index.ts";

/** Make two commits from hunks that interleave their lines with lines that stay uncommitted. */
export default scenario("search", (draft) => {
  const { project } = draft;
  draft.branch();
  draft.commits(1, 2);
  const [first, second, unrelated] = [project.topic(), project.topic(), project.topic()];
  const changes = draft.dirty(project.tangle(first, second, unrelated), project.tangle(first, unrelated));
  draft.dirty(project.note());
  return [first, second].map((topic) => commit(changes.filter((change) => change.topic === topic)));
});
