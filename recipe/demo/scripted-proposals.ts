/** A change that the scripted proposer makes. Some help and some harm: the gate measures which. */
export interface ScriptedProposal {
  hypothesis: string;
  /** Replacements in the vanilla seed's `harness.ts`. */
  replacements?: [old: string, replacement: string][];
  /** Appended to the prompt if `replacements` is absent or does not match the parent. */
  promptSuffix: string;
}

const PROPOSALS: ScriptedProposal[] = [
  {
    hypothesis:
      "The agent sometimes says that it is done when it has changed nothing. Questioning its first claim should turn those failures into passes.",
    replacements: [
      ["  for (let reminders", "  let questioned = false;\n  for (let reminders"],
      [
        "      return;\n",
        `      if (questioned) return;
      questioned = true;
      messages.push({ role: "user", content: "Is all of it really so? If not, go on." });\n`,
      ],
    ],
    promptSuffix: "Never assume that the work has been done already.",
  },
  {
    hypothesis:
      "Every turn pays for the whole conversation again. Stopping after the first command that succeeds should pass as often, on fewer tokens.",
    replacements: [
      [
        '      messages.push({ role: "user", content: describe(result) });\n',
        `      if (result.exitCode === 0) return;
      messages.push({ role: "user", content: describe(result) });\n`,
      ],
    ],
    promptSuffix: "Use as few turns as you can.",
  },
  {
    hypothesis:
      "Some runs make the right change and then leave a file of notes in the folder. Naming a place for such files should fix them.",
    promptSuffix: "Keep scratch files in /tmp.",
  },
  {
    hypothesis:
      "A long script hides which of its lines failed. Running only the first line of each block should make the agent take smaller, safer steps.",
    replacements: [["context.exec(command,", 'context.exec(command.split("\\n")[0],']],
    promptSuffix: "Give one command at a time.",
  },
];

const PERSONA_ADJECTIVES = ["careful", "seasoned", "patient", "thorough", "brilliant", "tireless"];

/** After the last of `PROPOSALS`, returns proposals that change the prompt and have no effect. */
export function getScriptedProposal(attempt: number): ScriptedProposal {
  const adjective = PERSONA_ADJECTIVES[attempt % PERSONA_ADJECTIVES.length];
  return (
    PROPOSALS[attempt - 1] ?? {
      hypothesis: `Telling the model that it is a ${adjective} engineer should make it slip less.`,
      promptSuffix: `You are a ${adjective} engineer with ${attempt + 10} years of experience.`,
    }
  );
}
