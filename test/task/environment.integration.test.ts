import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { loadTaskFromPackage } from "../../recipe/task-package/task.ts";
import { createTempDirectory } from "../support/cli.ts";
import { createTouchTasksRoot, describeWithHarbor, HARBOR_TEST_IMAGE } from "../support/harbor.ts";

const { signal } = new AbortController();

async function openEnvironment(taskToml: string) {
  const task = loadTaskFromPackage(join(createTouchTasksRoot({ "task.toml": taskToml }), "touch"));
  const environment = await task.openEnvironment({
    arm: null,
    guide: new Map(),
    sandbox: null,
    scratchDir: createTempDirectory(),
    signal,
  });
  onTestFinished(() => environment.close());
  return environment;
}

test("writeFile writes bytes and host files in bubblewrap, and fails without a parent directory", async () => {
  const { exec, writeFile } = await openEnvironment("");
  await writeFile("/tmp/it's", Buffer.from([0, 255]), signal);
  await writeFile("/tmp/copy", { hostPath: join(createTempDirectory({ a: "text" }), "a") }, signal);
  expect((await exec(`od -An -tx1 "/tmp/it's"; cat /tmp/copy`, { signal })).stdout).toBe(" 00 ff\ntext");
  await expect(writeFile("/tmp/missing/a", "", signal)).rejects.toThrow("could not write /tmp/missing/a");
});

describeWithHarbor("in Docker", () => {
  test("execAsRoot and writeFile run as root when the agent does not", async () => {
    const { exec, execAsRoot, writeFile } = await openEnvironment(
      `[agent]\nuser = "nobody"\n[environment]\ndocker_image = "${HARBOR_TEST_IMAGE}"\n`,
    );
    await writeFile("/etc/written", "text", signal);
    expect((await execAsRoot("id -un", { signal })).stdout).toBe("root\n");
    expect((await exec("id -un; cat /etc/written", { signal })).stdout).toBe("nobody\ntext");
  });
});
