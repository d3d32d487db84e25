import { describe, expect, test } from "vitest";
import {
  formatDockerLabel,
  getDockerClient,
  removeOrphanedDockerResources,
} from "../../../recipe/sandbox/docker/client.ts";
import { openDockerSandbox } from "../../../recipe/sandbox/docker/sandbox.ts";
import { VoidError } from "../../../recipe/util/errors.ts";
import { TEST_IMAGE } from "../../support/packages.ts";

import { createCommandRunner, createSandboxSpec, waitUntilPasses } from "../../support/sandboxes.ts";

describe.skipIf(!TEST_IMAGE)("Docker sandbox (needs .ci/docker.sh)", () => {
  const image = TEST_IMAGE ?? "";

  test.each([false, true])("throws VoidError when stopped from outside (entrypoint: %s)", async (hasEntrypoint) => {
    const sandbox = await openDockerSandbox({ ...createSandboxSpec(), image, hasEntrypoint });
    const run = createCommandRunner(sandbox);
    await sandbox.container.kill();
    await expect(run("true")).rejects.toBeInstanceOf(VoidError);
  });

  test("shares a volume, and removes it with the last container", async () => {
    const spec = createSandboxSpec();
    spec.mounts = [{ source: spec.scratchDir, target: "/shared", writable: true, volume: true }];
    const sandboxes = await Promise.all([1, 2].map(() => openDockerSandbox({ ...spec, image, user: "1234" })));
    const [first, second] = sandboxes.map(createCommandRunner);
    await first("echo hello >/shared/file");
    expect((await second("cat /shared/file")).stdout).toBe("hello\n");
    for (const sandbox of sandboxes) await sandbox.close();
    const label = [formatDockerLabel(spec.scratchDir)];
    expect((await (await getDockerClient()).listVolumes({ filters: { label } })).Volumes ?? []).toEqual([]);
  });

  test("removes only the containers of the given scratch directory", async () => {
    const [orphaned, unrelated] = await Promise.all(
      [1, 2].map(() => openDockerSandbox({ ...createSandboxSpec(), image })),
    );
    const [, run] = [orphaned, unrelated].map(createCommandRunner);
    await removeOrphanedDockerResources(orphaned.spec.scratchDir);
    await waitUntilPasses(() => expect(orphaned.container.inspect()).rejects.toMatchObject({ statusCode: 404 }));
    expect((await run("true")).exitCode).toBe(0);
  });
});
