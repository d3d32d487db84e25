import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

export interface ModelRequest {
  model: string;
  messages: { role: string; content: string | null }[];
}

export interface MockModel {
  baseUrl: string;
  requests: ModelRequest[];
  /** Requests for which this returns true never get a response. */
  shouldStall: (request: ModelRequest) => boolean;
  close(): Promise<void>;
}

/** With this system prompt the target model solves every task package; otherwise only the first. */
export const IMPROVED_PROMPT = "Work in {{workdir}}. Reply with a bash block. Be thorough.\n";

/** One tool call per turn of the agent proposer. */
export const PROPOSER_CALLS = [
  { name: "read", input: { path: "candidate/system.md" } },
  { name: "write", input: { path: "candidate/system.md", content: IMPROVED_PROMPT } },
  { name: "submit", input: { hypothesis: "A stricter prompt solves more." } },
];

/**
 * Serves the models `mock-target` and `mock-proposer` over Chat Completions on loopback.
 * The proposer's replies and token counts do not depend on the wording of the product's prompts.
 * The target's input tokens are its prompt's characters, excluding the machine-specific `rootPath`.
 */
export async function startMockModel(rootPath: string): Promise<MockModel> {
  const server = createServer(async (incoming, response) => {
    const request = (await json(incoming).catch(() => null)) as ModelRequest | null;
    if (!request) return void response.writeHead(400).end();
    model.requests.push(request);
    if (model.shouldStall(request)) return;
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify(createCompletion(request, rootPath)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const model: MockModel = {
    baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`,
    requests: [],
    shouldStall: () => false,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  return model;
}

/** Whether `request` is the first of an episode: the seed's system prompt and the instruction. */
export function isEpisodeStart({ model, messages }: ModelRequest): boolean {
  return model === "mock-target" && messages.length === 2;
}

/** Returns the zero-based turn of an agent proposer's request, or null for any other request. */
export function getProposerTurn({ model, messages }: ModelRequest): number | null {
  if (model !== "mock-proposer" || messages.length === 1) return null;
  return messages.filter(({ role }) => role === "tool").length;
}

function createCompletion(request: ModelRequest, rootPath: string) {
  const turn = getProposerTurn(request);
  const call = turn === null ? undefined : PROPOSER_CALLS[turn];
  const toolCalls = call && [
    { id: `call_${turn}`, type: "function", function: { name: call.name, arguments: JSON.stringify(call.input) } },
  ];
  const content = call ? "" : getTargetReply(request);
  const prompt = request.messages.map((message) => message.content).join("");
  const isEpisode = request.model === "mock-target" && request.messages.length > 1;
  const inputTokens = isEpisode ? prompt.replaceAll(rootPath, "").length : 100;
  return {
    object: "chat.completion",
    model: request.model,
    choices: [
      {
        index: 0,
        message: { role: "assistant", content, tool_calls: toolCalls },
        finish_reason: call ? "tool_calls" : "stop",
      },
    ],
    usage: { prompt_tokens: inputTokens, completion_tokens: 10, total_tokens: inputTokens + 10 },
  };
}

function getTargetReply({ messages }: ModelRequest): string {
  const [system, instruction] = messages;
  if (!instruction) return "OK";
  if (messages.length > 2) return "DONE";
  const number = /^Write (\d+)/.exec(instruction.content ?? "")?.[1];
  const isSolved = number === "1" || system?.content?.includes("Be thorough.");
  // Git's output differs between versions and would change the token counts.
  const command = number ? `echo ${isSolved ? number : 0} > out` : "git status > /dev/null";
  return `\`\`\`bash\n${command}\n\`\`\``;
}
