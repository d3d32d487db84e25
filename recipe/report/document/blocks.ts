import type { DifferenceEstimate } from "../../search/verdict.ts";
import type { TableCell } from "../../util/format.ts";
import type { CampaignReport } from "../json-formats.ts";

/** Format-independent report content. Every string is plain text, which the Markdown or HTML renderer must escape. */
export type DocumentBlock =
  | { kind: "text"; text: string; style?: TextStyle }
  | { kind: "verdict"; headline: string; result?: DifferenceEstimate["result"] }
  | { kind: "list"; items: string[] }
  /** The first row is the header. */
  | { kind: "table"; rows: TableCell[][] }
  | { kind: "code"; text: string; label?: string; isDiff?: boolean }
  | { kind: "columns"; columns: DocumentBlock[] }
  | { kind: "grid"; campaign: CampaignReport }
  | ChartBlock
  | DocumentSection;

type TextStyle = "note" | "warning";

export interface DocumentSection {
  kind: "section";
  title: string;
  blocks: DocumentBlock[];
  /** The fragment identifier for links to this section. */
  anchorId?: string;
  /** Renders as `<details>` in HTML. `preview` follows the title while the section is collapsed. */
  collapsible?: { preview?: string; isOpen?: boolean };
}

export type LabeledEstimate = DifferenceEstimate & { label: string };

export type ChartBlock =
  | { kind: "chart"; type: "intervals"; estimates: LabeledEstimate[] }
  | { kind: "chart"; type: "reward" | "tokens" | "lineage" | "failures"; campaign: CampaignReport };

/** A string is shorthand for an unstyled text block. Falsy values are omitted. */
export type SectionChild = DocumentBlock | string | false | null | undefined;

export function createReportSection(
  title: string,
  children: readonly SectionChild[],
  collapsible?: DocumentSection["collapsible"],
): DocumentSection {
  const blocks = children.flatMap((child) =>
    !child ? [] : typeof child === "string" ? createTextBlock(child) : child,
  );
  return { kind: "section", title, blocks, collapsible };
}

export function createTextBlock(text: string, style?: TextStyle): DocumentBlock {
  return { kind: "text", text, style };
}

export function createCodeBlock(text: string, label?: string): DocumentBlock {
  return { kind: "code", text, label };
}

export function createTableBlock(header: TableCell[], body: TableCell[][]): DocumentBlock {
  return { kind: "table", rows: [header, ...body] };
}
