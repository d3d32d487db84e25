import { expect, test } from "vitest";
import { type ScriptedRequest, sendJsonHttpResponse } from "../../../recipe/model/scripted.ts";
import { createScriptedRunner, loadSeedFixture } from "../../support/episode.ts";

const createKeystrokeReply = (...keys: string[]) =>
  JSON.stringify({ commands: keys.map((keystrokes) => ({ keystrokes, duration: 0.1 })) });
const COMPLETE = '{"commands": [], "task_complete": true}';
const getLastMessage = (request: ScriptedRequest) => request.messages.at(-1).content;

/** A model that sends each step's reply once the terminal matches its pattern, and polls until then. */
function createScreenScript(...steps: [RegExp, string | ((match: RegExpExecArray) => string)][]) {
  return (request: ScriptedRequest) => {
    if (steps.length === 0) return COMPLETE;
    const [pattern, reply] = steps[0];
    const match = pattern.exec(getLastMessage(request));
    if (!match) return createKeystrokeReply("");
    steps.shift();
    return typeof reply === "string" ? reply : reply(match);
  };
}

test("answers an interactive program from what its screen shows, and interrupts another", async () => {
  const quiz = `n=$RANDOM; read -p "twice $n is " a; [ -t 0 -a $a = $((2*n)) ] && echo RIGHT$?\n`;
  const { run } = await createScriptedRunner(
    createScreenScript(
      [/Create a file/, createKeystrokeReply(quiz)],
      [
        /twice (\d+) is/,
        ([, n]) => `Sure:\n\`\`\`json\n${createKeystrokeReply(`${2 * Number(n)}`, "Enter")}\n\`\`\` {}`,
      ],
      [/RIGHT0/, createKeystrokeReply("sh -c 'echo asleep$?; exec sleep 1000'\n")],
      [/asleep0/, createKeystrokeReply("C-c")],
      [/\^C\n./, createKeystrokeReply("touch done;", " echo made$?\n")],
      [/made0/, COMPLETE],
    ),
  );
  expect(await run(loadSeedFixture("terminal"))).toMatchObject({ outcome: "finished", reward: 1 });
});

test("long input arrives whole, and long output keeps its head and tail", async () => {
  const lines = "é $x; \\;\n".repeat(3000);
  const { run, requests } = await createScriptedRunner(
    createScreenScript(
      [/Create a file/, createKeystrokeReply("stty -echo; cat >f; echo size $(wc -c <f)\n", lines, "C-d")],
      [new RegExp(`size ${Buffer.byteLength(lines)}`), createKeystrokeReply("seq 9000\n")],
      [/\n9000\n/, COMPLETE],
    ),
  );
  expect((await run(loadSeedFixture("terminal"))).outcome).toBe("finished");
  const prompts = requests.map(getLastMessage);
  expect(Math.max(...prompts.map((text) => text.length))).toBeLessThan(10_500);
  expect(prompts.join()).toMatch(/\n2\n3\n.*characters left out.*\n9000\n/s);
});

test("completion needs two consecutive claims, and an invalid reply gets an error message", async () => {
  const replies = [COMPLETE, createKeystrokeReply(""), "no JSON", COMPLETE, COMPLETE];
  const { run, requests } = await createScriptedRunner(() => replies.shift());
  await run(loadSeedFixture("terminal"));
  expect(requests.map((request) => /To confirm|no JSON object/.exec(getLastMessage(request))?.[0])).toEqual([
    undefined,
    "To confirm",
    undefined,
    "no JSON object",
    "To confirm",
  ]);
});

test("a full context is replaced by a summary", async () => {
  const { run, requests } = await createScriptedRunner((request) => {
    if (request.messages.length > 6) {
      return sendJsonHttpResponse(request.response, 400, { error: { code: "context_length_exceeded" } });
    }
    if (/context is full/.test(getLastMessage(request))) return "SUMMARY";
    if (/one chance/.test(getLastMessage(request))) return "QUESTION";
    if (/Answer each/.test(getLastMessage(request))) return "ANSWER";
    return /ANSWER/.test(request.messages[1].content) ? COMPLETE : createKeystrokeReply("");
  });
  expect((await run(loadSeedFixture("terminal"))).outcome).toBe("finished");
  expect(requests.at(-1).messages[1].content).toMatch(/Create a file.*SUMMARY.*ANSWER/s);
});

test("the episode ends when the shell exits", async () => {
  const { run } = await createScriptedRunner(() => createKeystrokeReply("touch done; exit\n"));
  expect(await run(loadSeedFixture("terminal"))).toMatchObject({ outcome: "finished", reward: 1 });
});
