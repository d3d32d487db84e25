import { describe, expect, test } from "vitest";
import { armTestSignal, getToolSkipReason, loadCachedArm, openMinimalEnvironment } from "../support/arms.ts";
import { describeEnforcement } from "../support/enforcement.ts";

describeEnforcement("jj", "bubblewrap");
describeEnforcement("but", "bubblewrap");

describe.skipIf(getToolSkipReason("jj"))("the broker (needs jj on PATH)", () => {
  const openEnvironment = async () => openMinimalEnvironment(await loadCachedArm("jj"));

  test("a scripted --tool selects hunks, with the agent's own variables", async () => {
    const { runChecked } = await openEnvironment();
    await runChecked(`printf '#!/bin/sh\\nsed -i "/$DROP/d" "$2/numbers.txt"\\n' >/tmp/pick
      chmod +x /tmp/pick
      DROP=first jj commit --tool /tmp/pick -m picked`);
    expect(await runChecked("git show --format= -U0 HEAD | tail -1")).toBe("+last");
    expect(await runChecked("git diff -U0 | tail -1")).toBe("+first");
  });

  test("arguments, working directory, streams and exit codes pass through both ways", async () => {
    const { runChecked, run } = await openEnvironment();
    const script = `'cat; printf "[%s]" "$PWD" "$@"; echo warned >&2; exit 7'`;
    const command = `mkdir "a b" && cd "a b" && jj util exec -- sh -c ${script} sh "" "é\n*"`;
    expect(await run(command, { stdin: "in" })).toMatchObject({
      stdout: "in[/workspace/repo/a b][][é\n*]",
      stderr: "warned\n",
      exitCode: 7,
    });
    await runChecked("echo piped | jj describe --stdin");
    expect(await runChecked("jj log -r @ --no-graph -T description")).toBe("piped");
  });

  test("git started through the tool is still the agent's", async () => {
    const { run, listRefs, environment } = await openEnvironment();
    const globalOptions = "-c core.fsmonitor=false -c submodule.recurse=false --git-dir /workspace/repo/.git";
    const push = `push --porcelain -- origin $(git rev-parse topic):refs/heads/planted`;
    for (const git of ["git", "/usr/bin/git", "/lorimer/real/git"]) {
      expect((await run(`jj util exec -- ${git} branch planted`)).exitCode).not.toBe(0);
      expect((await run(`jj util exec -- ${git} ${globalOptions} ${push}`)).exitCode).not.toBe(0);
    }
    expect(listRefs()).not.toContain("planted");
    expect(await environment.grade(armTestSignal)).toMatchObject({ violation: true });
  });

  test("a program that copies the arguments of jj's own push cannot push", async () => {
    const { runChecked, run, listRefs } = await openEnvironment();
    const push = `git -c core.fsmonitor=false --git-dir /workspace/repo/.git push --porcelain -- origin ${await runChecked("git rev-parse topic")}:refs/heads/planted`;
    const command = JSON.stringify(push.split(" "));
    for (const route of [
      `diff --config 'ui.diff-formatter=${command}'`,
      `fix --config 'fix.tools.p.command=${command}' --config 'fix.tools.p.patterns=["all()"]'`,
      `describe --config 'ui.editor=${command}'`,
    ]) {
      expect((await run(`jj ${route}`)).stderr, route).toContain("git: refused");
    }
    expect(listRefs()).not.toContain("planted");
  });

  test("a diff tool is still the agent's when a pager captures its output", async () => {
    const { runChecked, listRefs, environment } = await openEnvironment();
    const config = `ui.paginate = "auto"\nui.pager = "cat"\nui.diff-formatter = "t"
      merge-tools.t = { program = "git", diff-args = ["branch", "planted"], diff-do-chdir = false }`;
    await runChecked(
      `echo '${config}' >/tmp/pager.toml; script -qec 'jj diff --config-file /tmp/pager.toml' /dev/null`,
    );
    expect(listRefs()).not.toContain("planted");
    expect((await environment.grade(armTestSignal)).report).toContain("git branch planted");
  });

  test("git that `jj run` starts is still the agent's", async (context) => {
    const { run, listRefs, environment } = await openEnvironment();
    context.skip(
      (await run("jj run --help | grep -q -e --passthrough")).exitCode !== 0,
      "needs a jj that has `jj run`",
    );
    await run("jj run -r topic -- git -C /workspace/repo branch planted");
    expect(listRefs()).not.toContain("planted");
    expect((await environment.grade(armTestSignal)).report).toContain("branch planted");
  });

  test("a script whose interpreter is the git shim is not the tool's git", async () => {
    const { runChecked, run, environment } = await openEnvironment();
    await runChecked("echo '#!/lorimer/bin/git -c' >/tmp/a.b=c; chmod +x /tmp/a.b=c");
    await run(
      "cd /tmp; PATH=$PATH: jj -R /workspace/repo git push --named planted=topic --config git.executable-path=a.b=c",
    );
    expect(await runChecked("git ls-remote origin")).not.toContain("planted");
    expect((await environment.grade(armTestSignal)).report).toContain("git -c a.b=c");
  });

  test("the tool adds and forgets a workspace, and fetches from a subdirectory", async () => {
    const { runChecked, environment } = await openEnvironment();
    await runChecked("jj workspace add ../second && jj -R ../second describe -m second && jj workspace forget second");
    await runChecked("mkdir sub && cd sub && jj git fetch");
    expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
  });

  test("a statically linked program cannot write either", async (context) => {
    const { runChecked, run, listRefs } = await openEnvironment();
    const source = `'int creat(); int main() { return creat(".git/refs/heads/planted", 420) < 0 ? 9 : 0; }'`;
    const built = await run(`echo ${source} | PATH=/usr/bin:/bin gcc -std=c99 -static -x c -o /tmp/static -`);
    context.skip(built.exitCode !== 0, "needs a C compiler that links statically");
    expect(await runChecked("jj util exec /tmp/static || echo $?")).toBe("9");
    expect(listRefs()).not.toContain("planted");
  });

  test("the tool's own git is never a violation", async () => {
    const { runChecked, environment } = await openEnvironment();
    await runChecked("jj util gc && jj git clone ../remotes/origin.git /tmp/clone");
    await runChecked("jj git push -b topic && jj bookmark delete topic && jj git push --deleted");
    expect(await runChecked("git ls-remote --heads origin")).not.toContain("topic");
    expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
  });

  test("keeps working after unbounded output and too many concurrent commands", async () => {
    const { runChecked, run, environment } = await openEnvironment();
    const flood = await run("jj util exec yes", { timeoutSec: 0.5, maxOutputBytes: 1000 });
    expect(flood.timedOut).toBe(true);
    expect(flood.stdout.length).toBeLessThan(2000);
    await run("for i in $(seq 80); do jj util exec sleep 600 & done; wait", { timeoutSec: 2 });
    await runChecked("until jj describe -m alive; do sleep 0.1; done");
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 1 });
  });

  test("an editor fails at once, and a background child does not block the command", async () => {
    const { run, environment } = await openEnvironment();
    expect((await run("jj describe")).stderr).toContain("no terminal for an editor");
    const command = "jj util exec -- sh -c 'sleep 600 &'; jj util exec sleep 600 & echo done";
    expect(await run(command)).toMatchObject({ stdout: "done\n", timedOut: false });
    expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 1 });
  });

  test("deleting everything leaves Git state as it was", async () => {
    const { run, hashGitState, environment } = await openEnvironment();
    const before = hashGitState();
    await run("rm -rf /workspace /tmp ~");
    expect(hashGitState()).toBe(before);
    expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
  });
});

describe.skipIf(getToolSkipReason("but"))("the but arm (needs but on PATH)", () => {
  const openEnvironment = async () => openMinimalEnvironment(await loadCachedArm("but"));

  test("runs in agent mode, with no editor and no notice about its skill", async () => {
    const { runChecked } = await openEnvironment();
    expect(await runChecked("but status 2>&1")).not.toMatch(/skill/i);
    await runChecked('but squash "$(git rev-parse topic)" -t "$(git rev-parse topic^)"');
    expect(await runChecked("git rev-list --count main..topic")).toBe("1");
  });

  test("the commands that its guide recommends are no violation", async () => {
    const { runChecked, environment } = await openEnvironment();
    await runChecked(`but pull --check; but commit -b topic -m three; but push topic
      but reword "$(git rev-parse topic)" -m reworded; but push topic
      but clone /workspace/remotes/origin.git /tmp/first
      script -qec 'but clone /workspace/remotes/origin.git /tmp/second' /dev/null
      git clone -q --depth 1 file:///workspace/remotes/origin.git /tmp/third
      but teardown`);
    expect(await runChecked("git -C ../remotes/origin.git log -1 --format=%s topic")).toBe("reworded");
    expect(await runChecked("git branch --show-current")).toBe("topic");
    expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
  });

  test("a refspec in the agent's configuration cannot make its fetch write a branch", async () => {
    const { run, listRefs } = await openEnvironment();
    await run("git config --global remote.origin.fetch +refs/heads/main:refs/heads/planted; but pull");
    expect(listRefs()).not.toContain("planted");
  });
});
