import { files, pushRewritten, scenario, uncommit } from "../../recipe/vc/scenario/index.ts";

/** Remove a pushed secret from the history, and push without losing a colleague's unfetched commits. */
export default scenario("search", (draft) => {
  const { dice, project } = draft;
  draft.branch();
  draft.commits(0, 1);
  const secret = project.file(project.topic(), `config/${dice.pick(["keys", "tokens"])}.env`);
  const appendedSecret = project.append(secret);
  draft.commit([project.edit(), secret]);
  draft.commits(0, 1);
  draft.commit([project.edit(), appendedSecret]);
  draft.publish();
  dice.several(1, 2, () => draft.colleague());
  return [pushRewritten(uncommit([secret, appendedSecret], `the file ${files(secret)}`))];
});
