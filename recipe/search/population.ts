import { getSamplesOfIncludedTasks } from "./pairs.ts";
import type { Decision, Step } from "./step.ts";

/** The count of a harness's scored episodes, and their mean reward and tokens. */
export interface MeanScores {
  episodes: number;
  reward: number;
  tokens: number;
}

export interface PopulationMember {
  id: string;
  /** Null for the seed. */
  parentId: string | null;
  /** Null for the seed and for a submitted harness. */
  attempt: number | null;
  hypothesis: string;
  /** The `kind` of the last decision about it, which `reason` and `lead` also come from. */
  fate: "seed" | Decision["kind"];
  reason: string;
  lead: number | null;
  /** It won a gate, though another may have replaced it since. */
  promoted: boolean;
  served: boolean;
  /** The indices of the steps that ran it. */
  steps: number[];
  /** Over all of its episodes. Screens select their tasks, so this covers different tasks for each member. */
  scores: MeanScores | null;
  /** Over its gate episodes alone. */
  gate: MeanScores | null;
  tasks: Record<string, MeanScores>;
}

/** Returns the seed, then every candidate in the order proposed. */
export function buildPopulationFromHistory(history: readonly Step[], seedId: string): PopulationMember[] {
  const members = new Map([[seedId, createDefaultPopulationMember(seedId)]]);
  for (const step of history) {
    const { proposal, decision } = step;
    if (proposal?.kind === "candidate") {
      const { id, parentId, attempt, hypothesis } = proposal;
      members.set(id, { ...createDefaultPopulationMember(id), parentId, attempt, hypothesis });
    }
    for (const sample of getSamplesOfIncludedTasks(step)) {
      const member = members.get(sample.harnessId);
      if (!member) continue;
      if (member.steps.at(-1) !== step.index) member.steps.push(step.index);
      member.scores = addSampleToMeans(member.scores, sample);
      member.tasks[sample.task] = addSampleToMeans(member.tasks[sample.task], sample);
      if (sample.phase === "gate") member.gate = addSampleToMeans(member.gate, sample);
    }
    const decidedMember = decision && members.get(decision.candidateId);
    if (decision && decidedMember) {
      decidedMember.fate = decision.kind;
      decidedMember.reason = decision.reason;
      decidedMember.lead = decision.lead;
      decidedMember.promoted ||= decision.kind === "promote";
    }
  }
  const servedId = history.at(-1)?.servedId ?? seedId;
  return [...members.values()].map((member) => ({ ...member, served: member.id === servedId }));
}

function createDefaultPopulationMember(id: string): PopulationMember {
  return {
    id,
    parentId: null,
    attempt: null,
    hypothesis: "",
    fate: "seed",
    reason: "The starting harness.",
    lead: null,
    promoted: false,
    served: false,
    steps: [],
    scores: null,
    gate: null,
    // Without a prototype, since a task may be named "constructor".
    tasks: Object.create(null),
  };
}

/** Adds `sample` to the running means. Mutates `scores` if it exists. */
function addSampleToMeans(scores: MeanScores | null | undefined, sample: Omit<MeanScores, "episodes">): MeanScores {
  const means = scores ?? { episodes: 0, reward: 0, tokens: 0 };
  const previousCount = means.episodes++;
  means.reward = (means.reward * previousCount + sample.reward) / means.episodes;
  means.tokens = (means.tokens * previousCount + sample.tokens) / means.episodes;
  return means;
}
