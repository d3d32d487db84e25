/** Twenty tasks, twice each; iteration `i` passes its first `passes[i]` episodes. */
function buildScoreCsv(passes: number[]): string {
  const rows = passes.flatMap((count, iteration) =>
    Array.from({ length: 40 }, (_, n) => `${iteration},tâche ${n >> 1},${n % 2},${Number(n < count)}`),
  );
  return ["iteration,task,repeat,score", ...rows, ""].join("\n");
}

export const SCORE_CSV = buildScoreCsv([20, 23, 3, 23, 24]);
