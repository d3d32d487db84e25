import type { CampaignReport } from "../json-formats.ts";
import { addDisplayLabelsToHarnesses, type LabeledHarness } from "./labeled-population.ts";

/**
 * Builds the task-by-harness grid of mean rewards. If there are more than `maxColumns` harnesses, keeps the seed and
 * the served one, then those that were promoted, then the latest.
 */
export function buildTaskGrid(campaign: CampaignReport, maxColumns: number) {
  const { population, tasks } = campaign;
  const getHarnessColumnPriority = ({ index, served, promoted }: LabeledHarness) =>
    index === 0 || served ? 2 : Number(promoted);
  const columns = addDisplayLabelsToHarnesses(campaign)
    .sort((a, b) => getHarnessColumnPriority(b) - getHarnessColumnPriority(a) || b.index - a.index)
    .slice(0, maxColumns)
    .sort((a, b) => a.index - b.index);
  return {
    columns,
    rows: tasks.map((task) => ({ task, cells: columns.map(({ tasks }) => tasks[task]) })),
    note:
      columns.length < population.length &&
      `${columns.length} of ${population.length} harnesses are shown. The JSON report has them all.`,
  };
}
