import { defineConfig } from "vitest/config";

const INTEGRATION_TESTS = "test/**/*.integration.test.ts";

export default defineConfig({
  test: {
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // Most tests wait on other processes, so two cores run three files at once.
    maxWorkers: 3,
    projects: [
      {
        extends: true,
        test: { name: "unit", include: ["test/**/*.test.ts"], exclude: [INTEGRATION_TESTS] },
      },
      { extends: true, test: { name: "integration", include: [INTEGRATION_TESTS] } },
    ],
  },
});
