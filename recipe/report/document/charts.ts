import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";
import { formatInteger, formatMeanReward, formatPercentagePoints } from "../../util/format.ts";
import { sanitizeToSingleLine } from "../../util/sanitize.ts";
import type { CampaignReport, HarnessReport } from "../json-formats.ts";
import { formatRewardGain } from "../wording.ts";
import type { ChartBlock, LabeledEstimate } from "./blocks.ts";
import { buildEscapedHtml, SafeHtml } from "./html-template.ts";
import { addDisplayLabelsToHarnesses } from "./labeled-population.ts";

/** Each is a custom property and a class in report.css, whose value follows the light or dark color scheme. */
type ColorName = "positive" | "negative" | "accent" | "muted" | "caution" | "foreground";
type LegendItem = [color: ColorName, label: string];
type Chart = Plot.PlotOptions & { legendItems?: LegendItem[] };

const DEFAULT_LAYOUT = { width: 960, marginRight: 40, marginBottom: 44, marginLeft: 64 };
const CENTERED_LABEL = { labelAnchor: "center", labelArrow: false } as const;
const RESULT_COLORS = { better: "positive", worse: "negative", inconclusive: "accent" } as const;
const STATUS_LEGEND: Record<HarnessReport["fate"], LegendItem> = {
  seed: ["foreground", "seed"],
  promote: ["positive", "won its gate"],
  keep: ["negative", "lost its gate"],
  promising: ["caution", "promising"],
  drop: ["muted", "dropped early"],
};
/** Above this count, dots are small and only the served harness is labeled. */
const MAX_FULL_SIZE_DOTS = 30;
const MAX_BARS = 12;

export function renderChartFigure(block: ChartBlock): SafeHtml {
  const { legendItems = [], ...options } = buildPlotOptionsForChartBlock(block);
  const { document } = parseHTML("<html></html>");
  const svg = Plot.plot({ document, ...DEFAULT_LAYOUT, ...options });
  // The page's content security policy would block Plot's inline style sheet.
  svg.querySelector("style")?.remove();
  const legend = [...new Set(legendItems)].map(
    ([color, label]) => buildEscapedHtml`<span class="legend-item ${color}">${label}</span>`,
  );
  return buildEscapedHtml`<figure>${new SafeHtml(svg.outerHTML)}${legend.length > 0 && buildEscapedHtml`<figcaption>${legend}</figcaption>`}</figure>`;
}

function buildPlotOptionsForChartBlock(block: ChartBlock): Chart {
  if (block.type === "intervals") return buildConfidenceIntervalChart(block.estimates);
  const { type, campaign } = block;
  if (type === "lineage") return buildLineageChart(campaign);
  return type === "failures" ? buildFailureChart(campaign) : buildProgressChart(campaign, type);
}

function buildConfidenceIntervalChart(estimates: LabeledEstimate[]): Chart {
  const rows = estimates.map((estimate) => ({
    y: sanitizeToSingleLine(estimate.label, 30),
    x: estimate.difference,
    x1: estimate.interval[0],
    x2: estimate.interval[1],
    color: toCssColor(RESULT_COLORS[estimate.result]),
    title: formatRewardGain(estimate),
  }));
  const maxMagnitude = Math.max(...rows.flatMap(({ x1, x2 }) => [-x1, x2]));
  const label = "Gain over the seed, in points of reward, with its 95% interval";
  const formatTickLabel = (gain: number) => formatPercentagePoints(gain).replace(/\.0$/, "");
  return {
    ariaLabel: label,
    height: 64 + 32 * rows.length,
    marginLeft: 190,
    x: {
      label,
      ...CENTERED_LABEL,
      domain: [-maxMagnitude, maxMagnitude],
      nice: true,
      grid: true,
      tickFormat: formatTickLabel,
    },
    y: { domain: rows.map(({ y }) => y), label: null, tickSize: 0 },
    marks: [
      Plot.ruleX([0]),
      Plot.ruleY(rows, { y: "y", x1: "x1", x2: "x2", stroke: "color", strokeWidth: 3 }),
      Plot.dot(rows, { y: "y", x: "x", fill: "color", r: 6, title: "title" }),
    ],
  };
}

function buildProgressChart({ timeline }: CampaignReport, metric: "reward" | "tokens"): Chart {
  const isReward = metric === "reward";
  const formatValue = isReward ? formatMeanReward : formatInteger;
  const gates = timeline.flatMap(({ gate, spent, kind, candidateId }) => {
    if (!gate) return [];
    const candidate = gate.candidate[metric];
    const incumbent = gate.incumbent[metric];
    const title = `${candidateId}: ${formatValue(candidate)} against ${formatValue(incumbent)}`;
    const served = kind === "promote" ? candidate : incumbent;
    return { kind, x: spent, candidate, incumbent, served, color: toCssColor(STATUS_LEGEND[kind][0]), title };
  });
  const servedPoints = [
    { x: 0, served: gates[0]?.incumbent },
    ...gates,
    { x: timeline.at(-1)?.spent, served: gates.at(-1)?.served },
  ];
  const unscored = timeline.filter(({ gate }) => !gate);
  const label = isReward ? "Mean reward on the search tasks" : "Tokens an episode";
  const radius = gates.length > MAX_FULL_SIZE_DOTS ? 3 : 5.5;
  const legendItems: LegendItem[] = [["accent", "incumbent"], ...gates.map(({ kind }) => STATUS_LEGEND[kind])];
  if (unscored.length > 0) legendItems.push(["muted", "no complete gate, so no score"]);
  return {
    legendItems,
    ariaLabel: label,
    height: isReward ? 280 : 200,
    marginTop: 30,
    x: { label: "Episodes spent", ...CENTERED_LABEL, tickFormat: formatIntegerTick },
    // Unscored decisions are drawn in the bottom inset, so that they do not look like a score of zero.
    y: { label, labelArrow: false, grid: true, nice: true, ticks: 4, insetBottom: unscored.length > 0 ? 26 : 0 },
    marks: [
      Plot.ruleY(isReward ? [0, 1] : [0], { strokeOpacity: 0.2 }),
      Plot.line(servedPoints, {
        x: "x",
        y: "served",
        curve: "step-after",
        stroke: toCssColor("accent"),
        strokeWidth: 2,
      }),
      Plot.ruleX(gates, { x: "x", y1: "incumbent", y2: "candidate", stroke: toCssColor("muted") }),
      Plot.dot(gates, { x: "x", y: "incumbent", r: radius - 1.5, fill: toCssColor("accent") }),
      Plot.dot(gates, { x: "x", y: "candidate", r: radius, fill: "color", title: "title" }),
      Plot.dot(unscored, { x: "spent", frameAnchor: "bottom", dy: -9, r: 3, fill: toCssColor("muted") }),
    ],
  };
}

function buildLineageChart(campaign: CampaignReport): Chart {
  const population = addDisplayLabelsToHarnesses(campaign);
  const positions = new Map<string | null, { x: number; y: number }>();
  const isDense = population.length > MAX_FULL_SIZE_DOTS;
  const nodes = population.map(({ id, parentId, label, description, anchorId, served, fate, hypothesis }, x) => {
    const parent = positions.get(parentId) ?? { x, y: -1 };
    const y = parent.y + 1;
    positions.set(id, { x, y });
    return {
      x,
      y,
      parentX: parent.x,
      parentY: parent.y,
      label: served ? `${label}, served` : isDense ? "" : label,
      color: toCssColor(STATUS_LEGEND[fate][0]),
      title: `${label} ${description}\n${sanitizeToSingleLine(hypothesis, 200)}`,
      href: anchorId && `#${anchorId}`,
    };
  });
  const maxDepth = nodes.reduce((maximum, { y }) => Math.max(maximum, y), 0);
  return {
    legendItems: population.map(({ fate }) => STATUS_LEGEND[fate]),
    ariaLabel: "Lineage of the candidates",
    height: Math.min(420, 110 + 36 * maxDepth),
    marginTop: 30,
    inset: 14,
    x: { label: "Candidates, in the order proposed", ...CENTERED_LABEL, tickFormat: formatIntegerTick, tickSize: 0 },
    y: { label: "Generation", labelArrow: false, tickFormat: formatIntegerTick, tickSize: 0 },
    marks: [
      Plot.link(nodes.slice(1), {
        x1: "parentX",
        y1: "parentY",
        x2: "x",
        y2: "y",
        stroke: toCssColor("muted"),
        strokeWidth: isDense ? 0.5 : 1.25,
      }),
      Plot.dot(nodes, { x: "x", y: "y", fill: "color", title: "title", href: "href", r: isDense ? 3 : 7 }),
      Plot.text(nodes, {
        x: "x",
        y: "y",
        text: "label",
        dy: -16,
        fill: toCssColor("foreground"),
        stroke: "var(--background)",
      }),
    ],
  };
}

function buildFailureChart({ failures }: CampaignReport): Chart {
  const bars = failures
    .slice(0, MAX_BARS)
    .map(({ name, episodes }) => ({ y: sanitizeToSingleLine(name, 34), x: episodes }));
  return {
    ariaLabel: "Failed search episodes by class",
    height: 64 + 26 * bars.length,
    marginLeft: 280,
    x: { label: "Failed search episodes", ...CENTERED_LABEL, grid: true, tickFormat: formatIntegerTick },
    y: { domain: bars.map(({ y }) => y), label: null, tickSize: 0, padding: 0.3 },
    marks: [Plot.barX(bars, { x: "x", y: "y", fill: toCssColor("negative") })],
  };
}

function toCssColor(name: ColorName): string {
  return `var(--${name})`;
}

/** Leaves a fractional tick unlabeled. */
function formatIntegerTick(value: number): string {
  return Number.isInteger(value) ? formatInteger(value) : "";
}
