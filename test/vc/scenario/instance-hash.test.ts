import { expect, test } from "vitest";
import { createVcScenarioInstance } from "../../../recipe/vc/catalog.ts";
import { commit, createBranch, scenario } from "../../../recipe/vc/scenario/index.ts";
import { instantiateScenario } from "../../../recipe/vc/scenario/scenario.ts";

function createInstance({ called = "the changes", freeMessage = false, freeName = false, seed = "seed" }) {
  const definition = scenario("search", (draft) => [
    createBranch({ freeName }),
    commit(draft.dirty(draft.project.edit()), { called, freeMessage }),
  ]);
  return instantiateScenario(definition, { name: "example-1", family: "example", seed });
}

test("a change of wording changes hash and preserves stateHash", () => {
  const [original, reworded] = [createInstance({}), createInstance({ called: "all uncommitted changes" })];
  expect(reworded.hash).not.toBe(original.hash);
  expect(reworded.stateHash).toBe(original.stateHash);
});

test.each([{ seed: "other" }, { freeMessage: true }, { freeName: true }])("stateHash changes with %j", (options) => {
  expect(createInstance(options).stateHash).not.toBe(createInstance({}).stateHash);
});

// Campaigns store these hashes. If one changes, stored campaigns no longer match their tasks.
test.each([
  ["vc", "amend-1", "c933ba09f034acb3", "194ca805df3207a4"],
  ["vc", "diverged-remote-1", "6329776316d9c190", "20684e8fc353129a"],
  ["vc", "recover-1", "d78cf1ec680312e5", "d6e8b43e7e5063cd"],
  ["vc", "selective-commit-1", "e653fcc232135990", "abd40fc089c6a29a"],
  ["vc", "split-files-1", "c3b82c1ae8b2c309", "a046a82898f0c328"],
  ["vc", "staged-and-stashed-1", "7ed229a4e95ec7ad", "5d09b239fcb197e3"],
  ["vc-starter", "copy-commit-1", "13dcfef16bd03ce9", "7014a4958c1957c3"],
] as const)("the hashes of %s/%s are pinned", (suite, name, hash, stateHash) => {
  expect(createVcScenarioInstance(suite, name, 0)).toMatchObject({ hash, stateHash });
});
