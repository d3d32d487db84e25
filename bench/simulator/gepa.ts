import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import { computeEpisodeBudget, SIMULATION_BUDGETS } from "./methods.ts";
import { SIMULATED_SEED_ID, type Simulation } from "./simulation.ts";

const requestSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("next") }),
  z.object({ kind: z.literal("run"), id: z.string(), tasks: z.array(z.int()) }),
  z.object({ kind: z.enum(["propose", "best"]), id: z.string() }),
]);

/**
 * The true gain of the real `gepa` package in each simulation, for each of `SIMULATION_BUDGETS`. GEPA does not
 * plan by its budget, so one run serves them all: each takes its best candidate when it runs out.
 */
export async function simulateGepa(python: string, simulations: Simulation[]): Promise<number[][]> {
  const adapter = fileURLToPath(new URL("gepa_adapter.py", import.meta.url));
  const child = spawn(python, [adapter], { stdio: ["pipe", "pipe", "inherit"] });
  const closed = new Promise((resolve) => child.on("close", resolve).on("error", resolve));
  const gains = SIMULATION_BUDGETS.map(() => simulations.map(() => 0));
  let index = -1;

  const handleRequest = (request: z.infer<typeof requestSchema>) => {
    if (request.kind === "next") index++;
    const simulation = simulations[index];
    if (!simulation) return null;
    const { taskCount, episodeCount, proposalCount } = simulation;
    if (request.kind === "next") return { index, taskCount, seedId: SIMULATED_SEED_ID };
    if (request.kind === "run") return request.tasks.map((task) => simulation.runEpisode(request.id, task));
    if (request.kind === "propose") return simulation.proposeCandidate(request.id);
    const gain = simulation.computeTrueGain(request.id);
    const withinBudget = gains.filter((_, budgetIndex) => {
      const budget = SIMULATION_BUDGETS[budgetIndex];
      return budget && episodeCount + proposalCount * budget.proposalCost <= computeEpisodeBudget(budget, taskCount);
    });
    for (const row of withinBudget) row[index] = gain;
    return withinBudget.length === 0;
  };

  for await (const line of createInterface({ input: child.stdout })) {
    child.stdin.write(`${JSON.stringify(handleRequest(requestSchema.parse(JSON.parse(line))))}\n`);
  }
  const exitStatus = await closed;
  if (exitStatus !== 0) throw new Error(`${python} ${adapter} failed (${exitStatus}); is gepa installed?`);
  return gains;
}
