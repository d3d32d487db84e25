import { describe, expect, test } from "vitest";
import { loadArm } from "../../recipe/arm/arm.ts";
import { getDockerClient } from "../../recipe/sandbox/docker/client.ts";
import { createVcScenarioInstance } from "../../recipe/vc/catalog.ts";
import {
  armTestSignal,
  getToolSkipReason,
  loadCachedArm,
  openMinimalEnvironment,
  openTestEnvironment,
} from "../support/arms.ts";
import { createTempDirectory } from "../support/cli.ts";
import { describeEnforcement } from "../support/enforcement.ts";

const image = process.env.LORIMER_TEST_IMAGE;
const skipReason = !image && "LORIMER_TEST_IMAGE is not set";
if (image) process.env.LORIMER_BASE_IMAGE = image;

describeEnforcement("jj", "docker", skipReason);
describeEnforcement("but", "docker", skipReason);

describe.skipIf(skipReason)("version-control tasks on Docker (needs LORIMER_TEST_IMAGE)", () => {
  test.for(["git", "jj", "but", "open"])("the %s arm's reference passes", async (name, context) => {
    context.skip(Boolean(getToolSkipReason(name)), `${getToolSkipReason(name)}`);
    const arm = await loadCachedArm(name, "docker");
    const environment = await openTestEnvironment(createVcScenarioInstance("vc", "squash-1", 0), arm);
    await environment.runReferenceSolution(armTestSignal);
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 1, violation: false });
  });

  test("the git arm has the image's git and no other tool", async () => {
    const arm = await loadCachedArm("git", "docker");
    const { runChecked } = await openMinimalEnvironment(arm);
    expect(await runChecked("git --version")).toBe(`git version ${arm.versions.git}`);
    expect(await runChecked("command -v jj but || ls /sys/class/net")).toBe("lo");
  });

  test("the fingerprint has the image's id, so a cached check does not survive a moved tag", async () => {
    const { Id } = await (await getDockerClient()).getImage(image as string).inspect();
    expect((await loadCachedArm("git", "docker")).toolchain.fingerprint).toContain(Id);
  });

  test("a binary for another system is refused, with what to pass", async () => {
    const dir = createTempDirectory({ "jj.sh": Buffer.from("cffaedfe0c000001", "hex") });
    await expect(loadArm("jj", { sandbox: "docker", binary: `${dir}/jj.sh` })).rejects.toThrow(
      /another system's binary.*Linux build of jj.*--arm-binary/,
    );
  });
});
