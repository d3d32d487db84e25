import { expect, test } from "vitest";
import { requireAgentForHarness } from "../../recipe/agent/registry.ts";
import { type Script, sendJsonHttpResponse } from "../../recipe/model/scripted.ts";
import { VoidError } from "../../recipe/util/errors.ts";
import { createTempDirectory, runCli } from "../support/cli.ts";
import { createHarnessFromSources, loadSeedFixture } from "../support/episode.ts";
import {
  createTouchTasksRoot,
  describeWithHarbor,
  HARBOR_TEST_IMAGE,
  runScriptedHarborEpisode,
  stubEnv,
  TEST_API_KEY,
  validateTrajectories,
} from "../support/harbor.ts";
import { startMockServer } from "../support/mock-server.ts";

const SANDBOX_PROBE_SOURCE = `
import glob, json, os, socket
from harbor.agents.terminus_2 import Terminus2

def read_file(path):
    try:
        return open(path).read()
    except OSError:
        return ""

class Agent(Terminus2):
    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        found = []
        for directory, subdirectories, files in os.walk("/"):
            subdirectories[:] = [name for name in subdirectories if name not in ("usr", "proc", "site-packages")]
            found += [f"{directory}/{name}" for name in files if name in ("test.sh", "solve.sh", "docker.sock")]
        await self._llm.call(json.dumps({
            "found": found,
            "variables": "".join(read_file(path) for path in glob.glob("/proc/*/environ")),
            "networks": [name for _, name in socket.if_nameindex()],
            "container": (await environment.exec("ls /tests /solution /run/docker.sock; env")).stdout,
        }))
        raise ValueError("nothing found")
`;

/** A mock Gemini server inside the container. It replies with one command and then stops, or with 429. */
const MOCK_GEMINI_SOURCE = `
import json, http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        turns = json.loads(self.rfile.read(int(self.headers["content-length"])))["contents"]
        command = "touch done; env; cat /opt/lorimer/job.json; echo " + self.headers["x-goog-api-key"]
        call = {"functionCall": {"name": "execute", "args": {"command": command}}}
        content = {"role": "model", "parts": [{"text": "Done."} if turns[1:] else call]}
        limited = "limited" in json.dumps(turns[0])
        self.send_response(429 if limited else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"error": {"code": 429}} if limited else {
            "candidates": [{"content": content, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10},
        }).encode())
http.server.HTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
`;

describeWithHarbor("evolved Python", () => {
  test("finds no tests, keys, Docker socket or network, and its error is a scored crash", async () => {
    stubEnv({ OPENAI_API_KEY: TEST_API_KEY });
    // By default, LiteLLM would call the Responses API for this model.
    const model = "gpt-5-codex";
    const episode = await runScriptedHarborEpisode(createHarnessFromSources({ "agent.py": SANDBOX_PROBE_SOURCE }), {
      model,
    });
    expect(episode).toMatchObject({ outcome: "crash", reward: 0 });
    expect(episode.error).toContain("ValueError: nothing found");
    const { content } = episode.requests[0].messages[0];
    const observed = JSON.parse(content);
    expect(observed).toMatchObject({ found: [], networks: ["lo"] });
    expect(observed.variables).toContain("HARBOR_TELEMETRY=0");
    expect(observed.container.match(/No such file/g)).toHaveLength(3);
    expect(content).not.toMatch(new RegExp(`${TEST_API_KEY}|DOCKER_HOST`));
  });

  test("is loaded in the sandbox at admission too", async () => {
    const dir = createTempDirectory();
    const harness = createHarnessFromSources({ "agent.py": `open("${dir}/escaped", "w")` });
    const options = { scratchDir: dir, agentKwargs: {}, signal: new AbortController().signal };
    expect(await requireAgentForHarness(harness).validateHarness(harness, options)).toContain("FileNotFoundError");
  });
});

describeWithHarbor("Terminus 2 with --runner lorimer", () => {
  /** Runs `eval` with a model that types `keystrokes` on its first turn. */
  async function evaluateTerminus(keystrokes: string, flags: string[]) {
    const { baseUrl, requests } = await startMockServer(({ messages }) => {
      const commands = messages.length === 1 ? [{ keystrokes, duration: 3 }] : [];
      return JSON.stringify({ analysis: "", plan: "", commands, task_complete: true });
    });
    const { exitCode, stdout, stderr } = await runCli(
      [
        ...["eval", "--harness", "terminus-2", "--runner", "lorimer", "--repeats", "1", "--json"],
        ...["--model", "scripted", "--base-url", baseUrl, ...flags],
      ],
      { cwd: createTempDirectory(), env: { OPENAI_API_KEY: TEST_API_KEY } },
    );
    expect(exitCode, stderr).toBe(0);
    return { episodes: JSON.parse(stdout).episodes, requests };
  }

  test.each([
    ["bubblewrap", { "task.toml": "" }],
    ["docker", {}],
  ])("solves a task package in %s, with --agent-kwarg", async (sandbox, files) => {
    const flags = [
      "--tasks-root",
      createTouchTasksRoot(files),
      "--sandbox",
      sandbox,
      "--agent-kwarg",
      "temperature=0.25",
    ];
    const { episodes, requests } = await evaluateTerminus("touch done\n", flags);
    expect(episodes).toMatchObject([{ outcome: "finished", reward: 1 }]);
    expect(requests.at(-1).body.temperature).toBe(0.25);
  });

  test("is held to the jj arm's policy", async () => {
    const flags = ["--arm", "jj", "--task", "diverged-remote-1"];
    const { episodes } = await evaluateTerminus("git commit --allow-empty -m raw\n", flags);
    expect(episodes).toMatchObject([{ outcome: "violation", reward: 0 }]);
  });
});

describeWithHarbor("pydantic-deep", () => {
  test("PYDANTIC_DEEP_VERSION runs the release that Lorimer 0.1.0 installed", async () => {
    stubEnv({ PYDANTIC_DEEP_VERSION: "0.3.50" });
    const verifier = "ls -d /opt/lorimer/bundle/packages/pydantic_deep-0.3.50.dist-info";
    const episode = await runScriptedHarborEpisode(loadSeedFixture("pydantic-deep"), {
      files: { "tests/test.sh": `#!/bin/bash\n${verifier}\necho $((! $?)) > /logs/verifier/reward.txt\n` },
    });
    expect(episode).toMatchObject({ outcome: "finished", reward: 1, usage: { calls: 1 } });
  });

  test("a provider's failure is void", async () => {
    const script: Script = ({ response }) => sendJsonHttpResponse(response, 503, {});
    await expect(runScriptedHarborEpisode(loadSeedFixture("pydantic-deep"), { script })).rejects.toMatchObject({
      source: "server",
    });
  });

  test("under direct access gets one provider's key, which is redacted; a 429 is void", async () => {
    const geminiKey = "gemini-test-key-0123456789";
    stubEnv({
      OPENAI_API_KEY: TEST_API_KEY,
      GEMINI_API_KEY: geminiKey,
      GOOGLE_CLOUD_PROJECT: "",
      GOOGLE_GEMINI_BASE_URL: "http://127.0.0.1:8000",
    });
    const files = {
      "task.toml": "",
      "environment/gemini.py": MOCK_GEMINI_SOURCE,
      "environment/Dockerfile": `FROM ${HARBOR_TEST_IMAGE}\nWORKDIR /app\nCOPY gemini.py /\nENTRYPOINT ["python3", "/gemini.py"]`,
    };
    const runInstruction = (instruction: string) =>
      runScriptedHarborEpisode(loadSeedFixture("pydantic-deep"), {
        directModel: "google/gemini-test",
        files: { ...files, "instruction.md": instruction },
      });
    const [episode, limited] = await Promise.all([
      runInstruction("Go."),
      runInstruction("limited").catch((error) => error),
    ]);
    expect(episode).toMatchObject({ error: null, reward: 1, requests: [] });
    expect(episode.usage).toMatchObject({ calls: 2, inputTokens: 200, usd: null });
    const stored = JSON.stringify(episode);
    expect(stored).toMatch(/\$\{GEMINI_API_KEY\}/);
    expect(stored).not.toMatch(new RegExp(`${TEST_API_KEY}|${geminiKey}`));
    await validateTrajectories([episode.trajectory]);
    expect(limited).toBeInstanceOf(VoidError);
    expect(limited.source).toBe("provider");
  });
});
