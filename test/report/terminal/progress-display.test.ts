import { Writable } from "node:stream";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import type { Event } from "../../../recipe/campaign/events.ts";
import { NO_SPEND } from "../../../recipe/model/ledger.ts";
import { createProgressDisplay } from "../../../recipe/report/terminal/progress-display.ts";
import { SCRIPTED_NOTE } from "../../../recipe/store/summary.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function createUsage(episodes: number) {
  const target = { ...NO_SPEND.target, calls: episodes, inputTokens: 100 * episodes, usd: episodes };
  return { episodes, voids: 0, spend: { ...NO_SPEND, target } };
}

/** Creates a display, and starts a run with caps of 100 episodes and $50. */
function startDisplay(options: { isTTY: boolean; env?: Record<string, string> }) {
  let written = "";
  const stream = new Writable({
    write(chunk, _, done) {
      written += chunk;
      done();
    },
  });
  const display = createProgressDisplay(
    Object.assign(stream, { isTTY: options.isTTY, columns: 200, rows: 50 }),
    options.env ?? {},
  );
  const { onEvent, [Symbol.dispose]: close } = display;
  onEvent({
    ...{ type: "started", id: "c1", dir: "work/c1", arm: "git", scripted: true, resumed: false },
    ...{ servedId: "old", candidates: 0, iterations: 4, episodesAhead: 100, used: createUsage(0) },
    caps: { episodes: 100, tokens: null, usd: 50 },
  });
  onEvent({ type: "proposing", attempt: 1, parentId: "old" });
  let count = 0;
  const emitEpisode = (harnessId: string, task: string, reward: number) => {
    const episode = { step: 0, phase: "gate", harnessId, task, repeat: 0, reward };
    onEvent({ type: "episode", episode, recalled: false, used: createUsage(++count) } as Event);
  };
  return { onEvent, close, emitEpisode, getOutput: () => written };
}

const PROMOTION_EVENT: Event = {
  type: "step",
  index: 0,
  proposal: null,
  decision: { candidateId: "new", kind: "promote", lead: 1, reason: "Ahead." },
  servedId: "new",
  setAside: [],
};
const ESCAPE = "\x1b[";
const GREEN = `${ESCAPE}32m`;

test("writes steps, voids and periodic usage to a pipe as plain lines", () => {
  const { onEvent, close, emitEpisode, getOutput } = startDisplay({ isTTY: false });
  for (let task = 0; task < 10; task++) emitEpisode("new", `t${task}`, 1);
  const key = { step: 0, phase: "gate", harnessId: "new", task: "t", repeat: 0 } as const;
  onEvent({ type: "void", key, reason: `${ESCAPE}2Jgone\naway`, used: createUsage(10) });
  onEvent(PROMOTION_EVENT);
  vi.advanceTimersByTime(30_000);
  close();
  vi.advanceTimersByTime(90_000);
  expect(getOutput().trimEnd().split("\n")).toEqual([
    "Starting c1, arm git, in work/c1",
    SCRIPTED_NOTE,
    "Void, not scored: t: gone away",
    "Step 1: new is now served. Ahead.",
    // $10 in 30 seconds reaches the cap on dollars before the one on episodes.
    expect.stringContaining("episodes 10 of 100, tokens 1,000, $10.00 of $50.00, voids 0, up to 2 min"),
  ]);
});

test("shows both harnesses of a gate on a terminal, averaged over the finished pairs", () => {
  const { emitEpisode, getOutput, close } = startDisplay({ isTTY: true });
  emitEpisode("old", "a", 0);
  emitEpisode("new", "a", 1);
  emitEpisode("new", "b", 0);
  vi.advanceTimersByTime(1000);
  close();
  expect(getOutput()).toContain("incumbent  old  0.00 over 1 pair");
  expect(getOutput()).toContain("candidate  new  1.00 over 1 pair");
});

test.each([
  [{}, true, true],
  [{ NO_COLOR: "1" }, false, true],
  [{ TERM: "dumb" }, false, false],
])("on a terminal with %j, color is %s and redrawing is %s", (env, hasColor, hasRedraw) => {
  const { onEvent, close, getOutput } = startDisplay({ isTTY: true, env });
  onEvent(PROMOTION_EVENT);
  close();
  expect(getOutput().includes(GREEN)).toBe(hasColor);
  expect(getOutput().includes(ESCAPE)).toBe(hasRedraw);
});

test("shows each harness's own mean until a pair has finished", () => {
  const { emitEpisode, getOutput, close } = startDisplay({ isTTY: true });
  emitEpisode("old", "a", 0);
  emitEpisode("new", "b", 1);
  emitEpisode("new", "c", 0);
  vi.advanceTimersByTime(1000);
  close();
  expect(getOutput()).toContain("incumbent  old  0.00 over 1 episode");
  expect(getOutput()).toContain("candidate  new  0.50 over 2 episodes");
});
