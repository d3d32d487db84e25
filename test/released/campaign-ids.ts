import { MODEL_FLAGS, TASK_FILES } from "./inputs.ts";
import type { Project } from "./project.ts";

export interface IdCase {
  flags: string;
  /** The optional tools on PATH. The policy of the `open` arm lists them, and the id hashes it. */
  tools?: ("jj" | "but")[];
}

const PACKAGES = `--tasks-root tasks ${MODEL_FLAGS}`;
const STARTER = `--suite vc-starter ${MODEL_FLAGS}`;

export const ID_CASES: Record<string, IdCase> = {
  "default settings": { flags: MODEL_FLAGS },
  "suite vc, random seed 7": { flags: `--suite vc --random-seed 7 ${MODEL_FLAGS}` },
  "suite vc-starter, arm git": { flags: `${STARTER} --arm git` },
  "suite terminal-bench-2": { flags: `--suite terminal-bench-2 ${MODEL_FLAGS}` },
  "suite terminal-bench-2-hard": { flags: `--suite terminal-bench-2-hard ${MODEL_FLAGS}` },
  "arm jj": { flags: `${STARTER} --arm jj`, tools: ["jj"] },
  "arm but": { flags: `${STARTER} --arm but`, tools: ["but"] },
  "arm open": { flags: `${STARTER} --arm open` },
  "arm open with jj": { flags: `${STARTER} --arm open`, tools: ["jj"] },
  "arm open with jj and but": { flags: `${STARTER} --arm open`, tools: ["jj", "but"] },
  "seed vanilla, runner lorimer, strategy race": {
    flags: `${PACKAGES} --seed vanilla --runner lorimer --strategy race`,
  },
  "seed terminal": { flags: `${PACKAGES} --seed terminal` },
  "seed terminus-2": { flags: `${PACKAGES} --seed terminus-2` },
  "seed pydantic-deep": { flags: `${PACKAGES} --seed pydantic-deep` },
  "runner harbor": { flags: `${PACKAGES} --runner harbor` },
  "runner harbor with options": { flags: `${PACKAGES} --seed terminus-2 --environment e2b --agent-kwarg max_turns=5` },
  "strategy full": { flags: `${PACKAGES} --strategy full` },
  "strategy reef": { flags: `${PACKAGES} --strategy reef` },
  "task package with subdirectories": { flags: `${PACKAGES} --task write-5` },
  "proposer command": { flags: `${PACKAGES} --proposer-command true` },
  "other hashed settings": {
    flags: `${PACKAGES} --effort low --proposer-model mock-proposer --proposer-effort high --repeats 3 --objective reward-then-cost --only system.md --only *.ts --episode-timeout 60 --episode-turns 9 --episode-tokens 9000 --output-bytes 4096`,
  },
  demo: { flags: "--demo --suite vc-starter" },
};

/** Returns the id that a dry run prints. Throws if one of `tools` is not on PATH. */
export async function getCampaignId(project: Project, { flags, tools = [] }: IdCase): Promise<string | null> {
  project.writeFiles(TASK_FILES);
  for (const tool of tools) project.exposeProgram(tool);
  // A dry run that finds problems, such as a missing Harbor, prints the id and exits with 2.
  return (await project.runJson(`${flags} --dry-run`, [0, 2])).campaignId;
}
