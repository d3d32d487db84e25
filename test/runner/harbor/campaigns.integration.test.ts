import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { execa } from "execa";
import { expect, onTestFinished, test } from "vitest";
import { NOP } from "../../../recipe/harness/harness.ts";
import type { Script } from "../../../recipe/model/scripted.ts";
import { createTempDirectory, runCli } from "../../support/cli.ts";
import {
  buildNodeTestImage,
  createTouchTasksRoot,
  describeWithHarbor,
  listTrialContainers,
  runHarborCli,
  runScriptedHarborEpisode,
  TEST_API_KEY,
} from "../../support/harbor.ts";
import { startMockServer } from "../../support/mock-server.ts";

const HINT = "Leave your mark.";

/** A model that does the task only when its prompt holds the hint. */
const terminalScript: Script = ({ messages }) => {
  const hinted = messages.some(({ content }) => content.includes(HINT));
  const commands = hinted ? [{ keystrokes: "touch done\n", duration: 0.3 }] : [];
  return JSON.stringify({ analysis: "", plan: "", commands, task_complete: true });
};

/** Runs a campaign whose one candidate, written by the shell script `edit`, must be promoted. */
async function expectPromotion({ seed, edit, script, tasks = createTouchTasksRoot(), flags = [], env = {} }) {
  const { baseUrl, requests } = await startMockServer(script);
  const cwd = createTempDirectory({ "edit.sh": `#!/bin/bash\ncd candidate\n${edit}\n` });
  const run = await runCli(
    [
      ...["--seed", seed, "--tasks-root", tasks, "--model", "scripted", "--base-url", baseUrl],
      ...["--strategy", "full", "--iterations", "1", "--repeats", "1", "--holdout", "0", "--json"],
      ...["--verdict-repeats", "0", "--proposer-command", join(cwd, "edit.sh"), ...flags],
    ],
    { cwd, env: { OPENAI_API_KEY: TEST_API_KEY, ...env } },
  );
  expect(run.exitCode, run.stderr).toBe(0);
  const summary = JSON.parse(run.stdout);
  expect(summary.candidates, run.stderr).toMatchObject([{ id: summary.servedId, promoted: true }]);
  expect((await execa("grep", ["-r", TEST_API_KEY, "work"], { cwd, reject: false })).exitCode).toBe(1);
  const exported = await runCli(["export", summary.campaignId, "--out", "winner"], { cwd });
  const [command] = /PYTHONPATH=.*/.exec(exported.stdout + exported.stderr);
  const expectPassUnderHarbor = async () => {
    const [trial] = await runHarborCli(command, tasks, { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: TEST_API_KEY });
    expect(trial).toMatchObject({ exception_info: null, verifier_result: { rewards: { reward: 1 } } });
    expect(trial.agent_result.n_input_tokens).toBeGreaterThan(0);
    expect(readdirSync(join(trial.dir, "agent"))).toContain("trajectory.json");
  };
  return { summary, requests, expectPassUnderHarbor };
}

describeWithHarbor("on Docker", () => {
  test("a campaign improves the terminal seed on the local runner", async () => {
    const edit = `echo '${HINT}' >> prompts/system.md`;
    await expectPromotion({ seed: "terminal", edit, script: terminalScript, flags: ["--sandbox", "docker"] });
  });

  test("a campaign improves it through Harbor, and the winner runs under plain Harbor", async () => {
    const edit = `echo '${HINT}' >> prompts/system.md`;
    const flags = ["--runner", "harbor"];
    await (await expectPromotion({ seed: "terminal", edit, script: terminalScript, flags })).expectPassUnderHarbor();
  });

  test("a campaign improves Terminus 2, and the winner runs under plain Harbor", async () => {
    const edit = `cat >> agent.py <<'END'

    async def run(self, instruction, environment, context):
        await super().run(instruction + "${HINT}", environment, context)
END`;
    await (await expectPromotion({ seed: "terminus-2", edit, script: terminalScript })).expectPassUnderHarbor();
  });

  test("a campaign improves pydantic-deep, which leaves Git clean and sends tagged spans", async () => {
    const batches = [];
    const receiver = createServer(async (request, response) => {
      batches.push({ key: request.headers["x-key"], text: `${await buffer(request)}` });
      response.end();
    });
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => receiver.close().closeAllConnections());
    // The long output makes the agent store a file of its own.
    const commands = ["seq 200000", "git init -q; git status --short >/tmp/status; touch done"];
    const script: Script = ({ messages }) => {
      const command = commands[messages.filter(({ role }) => role === "tool").length];
      if (!command || !messages.some(({ content }) => content.includes(HINT))) return "Done.";
      return { toolCalls: [{ name: "execute", arguments: { command } }] };
    };
    const tests = `#!/bin/bash
      [ "$(ls -A | xargs) $(cat /tmp/status)" = ".git done notes.txt ?? notes.txt" ]
      echo $((1 - $?)) > /logs/verifier/reward.txt`;
    const { summary, requests, expectPassUnderHarbor } = await expectPromotion({
      seed: "pydantic-deep",
      edit: `echo '${HINT}' > instructions.md; echo '{"todo": false}' > pydantic-deep.json
        mkdir -p skills/marks
        printf -- '---\\nname: marks\\ndescription: On leaving marks.\\n---\\n' > skills/marks/SKILL.md`,
      script,
      tasks: createTouchTasksRoot({ "tests/test.sh": tests }),
      flags: ["--agent-kwarg", "temperature=0.5"],
      env: {
        OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${receiver.address().port}`,
        OTEL_EXPORTER_OTLP_HEADERS: "x-key=a%20b",
      },
    });
    const hinted = requests.find(({ body }) => JSON.stringify(body).includes(HINT));
    expect(hinted.body.temperature).toBe(0.5);
    expect(JSON.stringify(hinted.messages)).toContain("On leaving marks.");
    expect(hinted.tools.join()).not.toMatch(/todo|web_|duckduckgo|navigate/);
    expect(requests.some(({ tools }) => tools.includes("write_todos"))).toBe(true);
    const agentBatch = batches.find(({ text }) => text.includes("pydantic-ai") && text.includes(HINT));
    expect(agentBatch.key).toBe("a b");
    for (const tag of ["tb.task", "tb.trial", "tb.logs_path", summary.campaignId, summary.servedId]) {
      expect(agentBatch.text).toContain(tag);
    }
    await expectPassUnderHarbor();
  });

  test("exported tasks give Harbor's oracle 1 and nop 0", async () => {
    const cwd = createTempDirectory();
    const env = { LORIMER_EXPORT_IMAGE: await buildNodeTestImage() };
    const run = await runCli(["tasks", "export", "--task", "diverged-remote-1", "--out", "out"], { cwd, env });
    expect(run.exitCode, run.stderr).toBe(0);
    const [[oracle], [nop]] = await Promise.all(
      ["oracle", "nop"].map((agent) => runHarborCli(`harbor run -a ${agent} -p TASKS`, join(cwd, "out"))),
    );
    expect([oracle, nop].map((trial) => trial.verifier_result?.rewards.reward)).toEqual([1, 0]);
    expect(readFileSync(join(nop.dir, "verifier/test-stdout.txt"), "utf8")).toMatch(/^[A-Z_]+\n./);
  });

  test("kill -9 leaves no Harbor process, and the next run removes its containers", async () => {
    const cwd = createTempDirectory({
      "harness.ts": `export default (c) => c.chat({ messages: [{ role: "user", content: "hang" }] })`,
    });
    let pendingRequestCount = 0;
    const { baseUrl } = await startMockServer(({ messages }) => {
      if (messages[0].content !== "hang") return "OK";
      pendingRequestCount += 1;
      return null;
    });
    const flags = ["--runner", "harbor", "--tasks-root", createTouchTasksRoot(), "--repeats", "2"];
    const driver = runCli(
      ["eval", "--harness", ".", "--work", createTempDirectory(), "--model", "m", "--base-url", baseUrl, ...flags],
      { cwd },
    );
    await expect.poll(() => pendingRequestCount, { timeout: 600_000 }).toBe(2);
    const { stdout } = await execa("pgrep", ["-P", `${driver.pid}`, "-f", "lorimer_trial"]);
    const [firstPid, secondPid] = stdout.split("\n").map(Number);
    expect(await listTrialContainers(driver.pid)).toHaveLength(2);
    // The first trial dies with the driver, and so cannot remove its own container.
    process.kill(driver.pid, "SIGSTOP");
    process.kill(firstPid, "SIGKILL");
    driver.kill("SIGKILL");
    await driver;
    const listRunning = () => execa("pgrep", ["-g", `${secondPid}`, "-r", "R,S,D"], { reject: false });
    await expect.poll(async () => (await listRunning()).stdout, { timeout: 90_000, interval: 500 }).toBe("");
    expect(await runScriptedHarborEpisode(NOP)).toMatchObject({ reward: 0 });
    expect(await listTrialContainers(driver.pid)).toEqual([]);
  });
});
