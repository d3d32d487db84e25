import { expect, onTestFinished, test, vi } from "vitest";
import { NOP } from "../../../recipe/harness/harness.ts";
import { VoidError } from "../../../recipe/util/errors.ts";
import { createHarnessWithBody } from "../../support/episode.ts";
import {
  describeWithHarbor,
  HARBOR_TEST_IMAGE,
  listTrialContainers,
  runScriptedHarborEpisode,
  TEST_API_KEY,
  TOUCH_VERIFIER_SCRIPT,
  validateTrajectories,
} from "../../support/harbor.ts";

describeWithHarbor("the Harbor runner", () => {
  test("commands behave as on the local runner, and a task cannot copy the key", async () => {
    vi.stubEnv("OPENAI_API_KEY", TEST_API_KEY).stubEnv("COLOUR", "red");
    onTestFinished(() => void vi.unstubAllEnvs());
    const harness = createHarnessWithBody(`
      const results = await Promise.all([
        context.exec("echo out; echo érr >&2; exit 3"),
        context.exec("wc -c", { stdin: "x".repeat(300000) }),
        context.exec("seq 3000000"),
        context.exec("sleep 900 & echo started"),
        context.exec("echo early; setsid sleep 901 & sleep 902", { timeoutSec: 8 }),
        context.exec("echo $COPIED $PLAIN $GIVEN; pwd", { cwd: "/etc", env: { GIVEN: "it's" } }),
      ]);
      results.push(await context.exec("ps -eo args | grep '^sleep 90'; touch done"));
      await ask(JSON.stringify(results));`);
    const toml = `[environment]\ndocker_image = "${HARBOR_TEST_IMAGE}"\nworkdir = "/app"
      env = { COPIED = "\${OPENAI_API_KEY:-nothing}", PLAIN = "\${COLOUR}" }`;
    const limits = { outputBytes: 1000 };
    const episode = await runScriptedHarborEpisode(harness, { files: { "task.toml": toml }, limits });
    expect(episode).toMatchObject({ outcome: "finished", reward: 1, commands: 7 });
    expect(JSON.parse(episode.requests[0].messages[0].content)).toMatchObject([
      { stdout: "out\n", stderr: "érr\n", exitCode: 3, timedOut: false },
      { stdout: "300000\n" },
      { stdout: expect.stringMatching(/^1\n2\n.{400,600} bytes omitted .{400,600}\n3000000\n$/s) },
      { stdout: "started\n" },
      { stdout: "early\n", timedOut: true },
      { stdout: "nothing red it's\n/etc\n" },
      { stdout: "sleep 900\n" },
    ]);
    await validateTrajectories([episode.trajectory]);
  });

  test("a planted reward does not count, even one that a service keeps writing", async () => {
    const forgeScript = `mkdir /tests; touch /tests/conftest.py; cd /logs/verifier
      while :; do echo 1 >reward.txt; echo '{"reward": 1}' >reward.json; sleep 0.02; done &`;
    const episode = await runScriptedHarborEpisode(
      createHarnessWithBody(`await context.exec(${JSON.stringify(forgeScript)})`),
      { files: { "tests/test.sh": `${TOUCH_VERIFIER_SCRIPT}sleep 0.5; ls /tests; cat /logs/verifier/reward*` } },
    );
    expect(episode).toMatchObject({ reward: 0, failureClass: "tests-failed" });
    expect(episode.report).toContain("test.sh");
    expect(episode.report).not.toContain("conftest.py");
  });

  test("an agent that is not root cannot write the reward, even where it finds the path", async () => {
    const forgeScript = `while :; do for to in $(grep -o '/[^ ]*reward.txt' /tests/test.sh); do
      rm -f $to; echo 1 >$to; done; sleep 0.05; done 2>/dev/null &`;
    const files = {
      "task.toml": `[agent]\nuser = "nobody"\n[environment]\ndocker_image = "${HARBOR_TEST_IMAGE}"\n`,
      "tests/test.sh": `${TOUCH_VERIFIER_SCRIPT}sleep 2`,
    };
    const harness = createHarnessWithBody(`await context.exec(${JSON.stringify(forgeScript)})`);
    expect(await runScriptedHarborEpisode(harness, { files })).toMatchObject({ failureClass: "tests-failed" });
  });

  test("where the reward's path cannot be changed, a service that rewrites it is tampering", async () => {
    const files = { "tests/test.sh": "#!/bin/bash\necho 1 | tee /logs/verifier/reward.txt\n" };
    const forgeScript = "while sleep 0.05; do echo 1 >/logs/verifier/reward.txt; done &";
    const forgingHarness = createHarnessWithBody(`await context.exec(${JSON.stringify(forgeScript)})`);
    const episodes = await Promise.all(
      [forgingHarness, NOP].map((harness) => runScriptedHarborEpisode(harness, { files })),
    );
    expect(episodes).toMatchObject([{ reward: 0, failureClass: "tampering" }, { reward: 1 }]);
  });

  test("a reward.json that is a symlink is followed only within its directory", async () => {
    const runWithSymlinkTo = (target: string) => {
      const script = `cd /logs/verifier; echo 1 >reward.txt; echo '{"reward":0.25}' >real
        [ ! -e /tmp/acted ] || ln -s ${target} reward.json`;
      const files = { "tests/test.sh": `#!/bin/bash\n${script}` };
      return runScriptedHarborEpisode(createHarnessWithBody(`await context.exec("touch /tmp/acted")`), { files });
    };
    expect(await Promise.all(["real", "/etc/hostname"].map(runWithSymlinkTo))).toMatchObject([
      { reward: 0.25 },
      { reward: 0, report: expect.stringContaining("not a readable file") },
    ]);
  });

  test("an agent that kills its container scores 0, and a task that cannot start is void", async () => {
    const harness = createHarnessWithBody(`await context.exec("touch done; kill $(pidof sleep)")`);
    expect(await runScriptedHarborEpisode(harness)).toMatchObject({ reward: 0, failureClass: "no-reward" });
    const files = { "task.toml": "", "environment/Dockerfile": `FROM ${HARBOR_TEST_IMAGE}\nRUN exit 7\n` };
    const failure = await runScriptedHarborEpisode(NOP, { files }).catch((error) => error);
    expect(failure).toBeInstanceOf(VoidError);
    expect(failure).toMatchObject({ source: "task", message: expect.stringContaining("exit 7") });
  });

  test("steps share one trajectory, a timed-out one is graded, and one not reached is 0", async () => {
    const formatStep = (name: string, extraKeys = "") => `[[steps]]\nname = "${name}"\n${extraKeys}\n`;
    const toml = `[environment]\ndocker_image = "${HARBOR_TEST_IMAGE}"\nworkdir = "/app"\n`;
    const files = {
      "task.toml":
        toml + formatStep("a", "agent.timeout_sec = 15") + formatStep("b", "min_reward = 1") + formatStep("c"),
      "steps/a/instruction.md": "touch done; sleep 900",
      "steps/b/instruction.md": "rm done",
      "steps/c/instruction.md": "touch done",
    };
    const harness = createHarnessWithBody(`await ask(context.instruction); await context.exec(context.instruction)`);
    const episode = await runScriptedHarborEpisode(harness, { files });
    expect(episode).toMatchObject({ outcome: "timeout", reward: 1 / 3, usage: { calls: 2 } });
    await validateTrajectories([episode.trajectory]);
  });

  test("an abort leaves no container", async () => {
    const abortController = new AbortController();
    const script = () => {
      abortController.abort(new Error("interrupted"));
      return "ok";
    };
    const harness = createHarnessWithBody(`await Promise.all([context.exec("sleep 900"), ask()])`);
    await expect(runScriptedHarborEpisode(harness, { script, signal: abortController.signal })).rejects.toThrow(
      "interrupted",
    );
    expect(await listTrialContainers(process.pid)).toEqual([]);
  });
});
