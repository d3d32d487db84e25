// The public API of scenario files under tasks/. Its names are released, as are the methods that docs/scenarios.md lists.
export * from "./branch-operations.ts";
export * from "./commit-operations.ts";
export { formatChangedFiles as files } from "./operation.ts";
export { defineScenario as scenario } from "./scenario.ts";
