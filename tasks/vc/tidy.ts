import { drop, fixup, reword, scenario } from "../../recipe/vc/scenario/index.ts";

/** Apply other authors' fixups, drop an experiment and reword a commit, preserving uncommitted changes. */
export default scenario("held-out", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  const targets = draft.commits(2);
  const experiment = draft.commit(project.feature(), { subject: "Try something" });
  const rewordTarget = draft.commit(project.feature(), { subject: dice.pick(["wip", "More stuff"]) });
  const fixups = dice.shuffle(targets).map((target) => {
    return fixup(draft.commit(project.edit(), { subject: `fixup! ${target.subject}` }), target);
  });
  draft.commits(0, 1);
  draft.dirty(project.setting(), project.note());
  return [...fixups, drop(experiment), reword(rewordTarget)];
});
