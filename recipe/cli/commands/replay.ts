import { replayGatesFromScoreFile } from "../../campaign/commands/replay.ts";
import { parseSettings } from "../../campaign/settings.ts";
import { formatScoreHistoryReplay } from "../../report/terminal/replay.ts";
import type { CommandFlags } from "../command-flags.ts";
import { printResultAsJsonOrText } from "../output.ts";

export async function replayScoreHistory({ strategy = "reef", json }: CommandFlags, path: string): Promise<void> {
  const replays = await replayGatesFromScoreFile(path, parseSettings({ strategy }).strategy);
  printResultAsJsonOrText(json, replays, () => replays.map(formatScoreHistoryReplay).join("\n\n"));
}
