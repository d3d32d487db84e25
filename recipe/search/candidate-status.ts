import type { PopulationMember } from "./population.ts";

export function formatCandidateStatus(member: Pick<PopulationMember, "id" | "fate">, servedId: string): string {
  if (member.fate === "seed") return member.id === servedId ? "seed, served" : "seed";
  return member.id === servedId ? "served" : STATUS_LABELS[member.fate];
}

const STATUS_LABELS = { promote: "served earlier", keep: "not served", drop: "dropped", promising: "promising" };
