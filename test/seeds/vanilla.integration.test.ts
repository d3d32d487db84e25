import { expect, test } from "vitest";
import { replaceHarnessGuide } from "../../recipe/harness/harness.ts";
import { createScriptedRunner, loadSeedFixture } from "../support/episode.ts";
import { respondWithJson } from "../support/mock-server.ts";

const respondWithOverflow = respondWithJson(400, {
  error: { message: "This model's maximum context length is 10 tokens." },
});
const replyOnceThenFinish = (reply: string) => (request) => (request.messages.length === 2 ? reply : "DONE");

test.each([
  "I will do it.\n```bash\ntouch done\n```\nDONE",
  "```\ntouch done\n```",
  "```sh\r\ntouch done\r\n```\r\n",
  "Run ```touch done``` now.",
  "Like so: ```bash\ntouch done```",
  "1. First:\n   ```bash\n   cat <<EOF >a\n   x\n   EOF\n   ```\n2. Then:\n   ```bash\n   mv a done\n   ```",
  "```console\n$ touch done\nno output\n```",
  "```python\nprint()\n```\nor\n```bash\ntouch done\n```",
  "<think>```bash\ntouch forbidden\n```</think>\n```bash\ntouch done\n```",
  "````bash\ncat <<'EOF' >done\n```\nEOF\n````",
])("runs the command in %j", async (reply) => {
  const { run } = await createScriptedRunner(replyOnceThenFinish(reply));
  expect(await run(loadSeedFixture("vanilla"))).toMatchObject({ outcome: "finished", reward: 1 });
});

test("sends the arm's policy, the guide and each command's output", async () => {
  const arm = { name: "a", policy: "Use only a.", guide: new Map(), versions: {} };
  const { run, requests } = await createScriptedRunner(replyOnceThenFinish("```bash\necho $((6*7)); exit 3\n```"), {
    arm,
  });
  await run(replaceHarnessGuide(loadSeedFixture("vanilla"), new Map([["SKILL.md", Buffer.from("How to a.")]])));
  expect(requests[1].messages[0].content).toMatch(/\/app.*Use only a\.\n\nHow to a\./s);
  expect(requests[1].messages.at(-1).content).toBe("Exit code 3.\n42");
});

test("stops after four replies without a command", async () => {
  const { run, requests } = await createScriptedRunner(() => "Let me think.");
  expect((await run(loadSeedFixture("vanilla"))).outcome).toBe("finished");
  expect(requests).toHaveLength(4);
});

test("continues after a context overflow", async () => {
  let turn = 0;
  const { run } = await createScriptedRunner((request) => {
    if (request.messages.length > 6) return respondWithOverflow(request);
    return ++turn < 6 ? `\`\`\`bash\n[ ${turn} = 5 ] && touch done\n\`\`\`` : "DONE";
  });
  expect(await run(loadSeedFixture("vanilla"))).toMatchObject({ outcome: "finished", reward: 1 });
});
