import { hideDirectoriesFromSandboxes } from "../sandbox/bubblewrap/mounts.ts";
import type { Suite } from "../task/task.ts";
import { InputError } from "../util/errors.ts";
import type { SuiteOptions, TaskSource } from "./source.ts";
import { packageDirectorySource } from "./sources/package-directory.ts";
import { pinnedManifestSource } from "./sources/pinned-manifest.ts";
import { versionControlSource } from "./sources/version-control.ts";

/** The first source that matches is used. The package directory takes any `--tasks-root`, so it is last. */
const TASK_SOURCES: readonly TaskSource[] = [versionControlSource, pinnedManifestSource, packageDirectorySource];

/** Throws InputError for an unknown suite or task, and for an invalid package among those selected. */
export async function loadSuite(options: SuiteOptions): Promise<Suite> {
  const source = TASK_SOURCES.find((source) => source.matchesOptions(options));
  if (!source) {
    const names = TASK_SOURCES.flatMap((source) => source.listSuiteNames?.() ?? []);
    throw new InputError(`unknown suite "${options.suite}": use one of ${names.join(", ")}, or --tasks-root DIR`);
  }
  const suite = await source.createSuite(options);
  hideDirectoriesFromSandboxes(suite.privateDirs);
  return suite;
}
