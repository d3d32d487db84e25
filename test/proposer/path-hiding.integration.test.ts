import { globSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { createCommandProposer } from "../../recipe/proposer/command-proposer.ts";
import { resolvePrivateSourcePaths } from "../../recipe/proposer/path-hiding.ts";
import { resolvePackagePath } from "../../recipe/util/package-path.ts";
import { createTempDirectory } from "../support/cli.ts";
import { createProposeRequestFixture, decodeDraftFiles } from "../support/evidence.ts";

/** These match at any depth, so a module that moves out of a hidden directory is still checked. */
const PRIVATE_MODULES = ["grader/grade", "word-lists", "scripted-agent", "scripted-proposals", "solution-finder"];
const PRIVATE_FILE_GLOBS = [
  ...PRIVATE_MODULES.flatMap((name) => [`recipe/**/${name}.ts`, `dist/recipe/**/${name}.js`]),
  ...["git", "jj", "but"].map((arm) => `recipe/**/reference/${arm}.sh`),
  ...["vc", "vc-starter"].flatMap((suite) => [`tasks/${suite}/*.ts`, `dist/tasks/${suite}/*.js`]),
  "results/*/summary.json",
];

/** Returns the standard output of `command` as a proposer command. */
async function captureCommandOutput(command: string, hiddenDirs: string[] = [], scratchDir = createTempDirectory()) {
  const proposer = createCommandProposer({
    command: `(${command}) > candidate/output.md; true`,
    hiddenDirs,
    scratchDir,
  });
  return decodeDraftFiles(await proposer(createProposeRequestFixture()))["output.md"];
}

test("a command cannot read the grader, references, scenarios, demo answers or results, even through Git", async () => {
  const root = resolvePackagePath();
  const privatePaths = PRIVATE_FILE_GLOBS.flatMap((glob) => {
    const paths = globSync(glob, { cwd: root }).filter((path) => statSync(join(root, path)).size > 0);
    expect(paths, `no file matches ${glob}; update PRIVATE_FILE_GLOBS if it was renamed`).not.toEqual([]);
    return paths;
  });
  const paths = ["package.json", ...privatePaths];
  const command = `cd '${root}'; for path in ${paths.join(" ")}; do
    if grep -qs . "$path" || git cat-file -e "HEAD:$path"; then echo "$path"; fi
  done`;
  expect((await execa(command, { shell: true })).stdout.split("\n")).toEqual(paths);
  expect(await captureCommandOutput(command)).toBe("package.json\n");
  const directories = ["recipe/vc", "dist/recipe/vc", "tasks"].map((path) => `ls -A '${join(root, path)}' 2>&1`);
  expect(await captureCommandOutput(directories.join("; "))).toBe("");
});

test("a private source directory that is missing from both recipe/ and dist/ is an error", () => {
  expect(() => resolvePrivateSourcePaths("recipe/moved")).toThrow(/cannot hide .*recipe\/moved.*does not exist/);
});

test("a command cannot read `hiddenDirs`, directly, through /proc or through Git", async () => {
  const repository = createTempDirectory({ "tasks/a/tests/test.sh": "MARKER", "notes.md": "visible" });
  const shell = execa({ cwd: repository, shell: true });
  await shell`git init -q && git add . && git -c user.name=A -c user.email=a@example.invalid commit -qm a`;
  const workDir = createTempDirectory({ "campaign.db": "MARKER" });
  const command = `cat ${repository}/notes.md ${repository}/tasks/a/tests/test.sh ${workDir}/campaign.db
    cat /proc/${process.pid}/root${workDir}/campaign.db
    git -C ${repository} show HEAD:tasks/a/tests/test.sh`;
  expect((await execa(command, { shell: true })).stdout.match(/MARKER/g)).toHaveLength(4);
  const hiddenDirs = [join(repository, "tasks/a"), workDir, join(workDir, "missing")];
  expect(await captureCommandOutput(command, hiddenDirs, join(workDir, "scratch"))).toBe("visible");
});

test("a command cannot read tests that a task package links to", async () => {
  const root = createTempDirectory({ "shared/test.sh": "MARKER", "a/task.toml": "" });
  symlinkSync("../shared", join(root, "a/tests"));
  expect(await captureCommandOutput(`ls -R ${root}`, [join(root, "a")])).toMatch(/shared:\n$/);
});
