// Campaign ids hash these inputs: changing one invalidates the golden files and the archives.

export const MODEL_FLAGS = "--model mock-target --base-url URL --price 1,2";
const SIZE_FLAGS = "--iterations 1 --repeats 1 --verdict-repeats 1 --workers 1";

/** The command line of the small campaign on each kind of suite. */
export const CAMPAIGN_COMMANDS = {
  packages: `--tasks-root tasks --holdout 0.4 ${MODEL_FLAGS} --proposer-model mock-proposer --proposer-price 3,4 ${SIZE_FLAGS}`,
  demo: `--demo --suite vc-starter --task drop-last-1 --task new-branch-2 ${SIZE_FLAGS}`,
};

/** Five task packages under `tasks/`. The last one has subdirectories. */
export const TASK_FILES: Record<string, string> = {
  ...Object.assign({}, ...[1, 2, 3, 4, 5].map(createTaskFiles)),
  "tasks/write-5/environment/data/nested/input.txt": "input\n",
  "tasks/write-5/tests/expected/out": "5\n",
};

function createTaskFiles(number: number): Record<string, string> {
  const directory = `tasks/write-${number}`;
  return {
    [`${directory}/task.toml`]: "[agent]\ntimeout_sec = 120\n",
    [`${directory}/instruction.md`]: `Write ${number} to the file.\n`,
    [`${directory}/solution/solve.sh`]: `#!/bin/bash\necho ${number} > /app/out\n`,
    [`${directory}/tests/test.sh`]: `#!/bin/bash
[ "$(cat /app/out)" = ${number} ] && reward=1
echo \${reward:-0} > /logs/verifier/reward.txt
`,
  };
}
