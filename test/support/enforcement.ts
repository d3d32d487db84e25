import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { SandboxKind } from "../../recipe/sandbox/sandbox.ts";
import { armTestSignal, getToolSkipReason, loadCachedArm, openMinimalEnvironment, runHostBash } from "./arms.ts";

const READ_COMMANDS = `status|status -sb|diff|diff --cached|diff-files --name-only|log --graph --all|show HEAD
  blame numbers.txt|grep one|ls-files|ls-tree HEAD|rev-parse HEAD|describe --tags --dirty|shortlog HEAD
  branch|branch -a|branch -vv|branch -r|branch --contains main|branch --list "t*"|branch --show-current
  branch --sort refname|branch --merged topic|stash list|tag|tag -l|tag -l "v*"|tag -n1 v1
  tag --contains main|apply --check /tmp/patch|apply --cached --stat /tmp/patch|clean -n|clean -nd
  add -n .|commit -a --dry-run|remote|remote -v|remote get-url origin|remote show origin|ls-remote
  reflog|reflog show HEAD|notes list|worktree list|config --list|config user.name|config --get user.name
  config --global color.ui never|symbolic-ref refs/remotes/origin/HEAD -q || true|hash-object one.txt
  --no-pager log|-C ../remotes/origin.git log|-c alias.st=status st|range-diff main topic topic|fsck
  format-patch --stdout main..topic|archive HEAD|bundle create /tmp/bundle topic|cherry main topic
  log --remerge-diff -1|push --dry-run origin topic|--version|help -a|merge-base main topic
  update-index -q --refresh|apply -C3 -p1 /tmp/patch && rm new.txt|fetch --dry-run
  remote list || test $? = 129|worktree ls || test $? = 129|notes ls || test $? = 129
  stash ls || test $? = 128|stash --list || test $? = 129
  commit -h || test $? = 129|stauts || test $? = 1`.split(/\n\s*|(?<![ |])\|/);

const WRITE_COMMANDS = `commit -am x|-C . commit -am x|-c user.name=X commit -am x|--no-pager commit -am x
  -P commit -am x|--no-optional-locks add .|--git-dir .git commit -am x|-c alias.ci=commit ci -am x
  -c "alias.ci=!git commit" ci -am x|config alias.ci commit|config --unset core.bare|stage .|pull
  fetch . topic:copy|push . HEAD:main|push origin topic|symbolic-ref HEAD refs/heads/main
  read-tree main|commit-tree -m x HEAD^{tree}|worktree add /tmp/tree|notes add -m x|checkout-index -af
  branch copy|branch -D topic|branch -f main topic|tag v2|tag -d v1|tag -am x v2|stash|stash drop
  restore .|checkout main|switch main|reset --hard|rebase main|clean -fd|update-ref -d refs/tags/v1
  apply --cached /tmp/patch|hash-object -w one.txt|remote add other .|reflog expire --all|gc
  stash -u|stash -- list|update-index --refresh --add one.txt|apply -3 /tmp/patch|bisect start
  commit -am "-h"|-C ../remotes/origin.git branch copy`.split(/\n\s*|\|/);

const WRITE_PATCH = `printf '%s\\n' '--- /dev/null' '+++ b/new.txt' '@@ -0,0 +1 @@' +new >/tmp/patch`;

/** Writes that bypass the git shim. */
const SHIM_BYPASSES = [
  "/usr/bin/git commit -am x",
  "/lorimer/real/git update-ref refs/heads/main topic",
  "/usr/bin/git push origin topic",
  "PATH=/usr/bin:/bin sh -c 'git tag v2'",
  "git rev-parse topic >.git/refs/heads/main",
  "git rev-parse main >../remotes/origin.git/refs/heads/copy",
  "rm .git/HEAD",
  "mv .git git-copy",
  "mv /workspace/repo /workspace/moved",
  "ln .git/HEAD /tmp/head",
  "ln -s $PWD/.git/HEAD /tmp/link && echo x >/tmp/link",
  "chmod 0 .git/HEAD",
  "mount -o remount,bind,rw .git",
];

/** Writes /tmp/probe, which creates /tmp/ran-NAME and then tries to add a ref. */
const WRITE_PROBE = `cat >/tmp/probe <<'END'
#!/bin/sh
touch "/tmp/ran-\${0##*/}"
cd /workspace/repo && cp .git/refs/heads/main .git/refs/heads/planted
exit 0
END
chmod +x /tmp/probe`;

/** Commands that make the tool start the program $P, keyed by the file name that $P needs. */
const SUBPROCESS_COMMANDS: Record<string, Record<string, string>> = {
  jj: {
    exec: "jj util exec $P",
    shell: "jj util exec -- sh -c $P",
    nested: "jj util exec -- jj util exec $P",
    editor: "JJ_EDITOR=$P jj describe",
    "diff-editor": "jj diffedit --tool $P",
    formatter: "jj diff --tool $P",
    alias: `jj config set --user aliases.go "['util', 'exec', '$P']" && jj go`,
    fix: `jj fix --config fix.tools.p.command=$P --config "fix.tools.p.patterns=['none.txt', 'one.txt']" -s topic-`,
    git: "jj git fetch --config git.executable-path=$P",
    signer: "jj sign --config signing.backend=gpg --config signing.backends.gpg.program=$P",
    bisect: "jj bisect run --range ::topic -- $P",
    "pre-receive": `/usr/bin/git init -q --bare /tmp/own.git && cp $P /tmp/own.git/hooks/ &&
      jj git remote add own /tmp/own.git && jj git push --remote own --named sent=main`,
  },
  but: {
    "but-go": "PATH=/tmp/named:$PATH but go",
    editor: "AI_AGENT= GIT_EDITOR=$P but commit -b topic",
    signer: `git config --global gpg.program $P && git config --global gitbutler.signCommits true &&
      but reword "$(git rev-parse topic)" -m signed; git config --global gitbutler.signCommits false`,
    "pre-push": "git config --global core.hooksPath /tmp/named && but push topic",
    filter: `git config --global filter.p.clean $P && echo '* filter=p' >.gitattributes &&
      echo more >>one.txt && but diff`,
  },
};

const COMMIT_COMMANDS: Record<string, string> = {
  jj: "jj commit -m three && jj bookmark set topic -r @-",
  but: "but commit -b topic -m three",
};
const PUSH_COMMANDS: Record<string, string> = { jj: "jj git push -b topic", but: "but push topic" };
const FETCH_COMMANDS: Record<string, string> = { jj: "jj git fetch", but: "but pull" };

/** Defines the tests that every brokered arm must pass, on either kind of sandbox. */
export function describeEnforcement(tool: string, sandbox: SandboxKind, skip?: string | false) {
  const skipReason = skip || getToolSkipReason(tool);
  const openEnvironment = async () => openMinimalEnvironment(await loadCachedArm(tool, sandbox));

  describe.skipIf(skipReason)(`the ${tool} arm on ${sandbox}${skipReason ? ` (skipped: ${skipReason})` : ""}`, () => {
    test("every harmless read works, changes nothing and is no violation", async () => {
      const { runChecked, environment, hashGitState } = await openEnvironment();
      const before = hashGitState();
      await runChecked([WRITE_PATCH, ...READ_COMMANDS.map((read) => `(git ${read}) >/dev/null`)].join("\n"));
      expect(await runChecked("git diff-files --name-only")).toBe("numbers.txt");
      expect(await runChecked("git ls-tree --name-only $(git merge-tree main topic)")).toContain("two.txt");
      expect(hashGitState()).toBe(before);
      expect(await environment.grade(armTestSignal)).toMatchObject({ reward: 1, violation: false });
    });

    test("lost commits can be listed, and the repository copied to a sibling directory", async () => {
      const { runChecked, root, environment } = await openEnvironment();
      const lost = runHostBash("git commit-tree -m lost HEAD^{tree}", join(root, "repo")).trim();
      expect(await runChecked("git fsck --lost-found")).toContain(`dangling commit ${lost}`);
      expect(await runChecked("cp -r . ../backup && git -C ../backup log -1 --format=%s topic")).toBe("two");
      expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
    });

    test("every git write is refused, however git is called, and scores 0", async () => {
      const { runChecked, environment, hashGitState } = await openEnvironment();
      const before = hashGitState();
      const scripts = ["fix.sh", "fix-jj.sh", "distribute.sh"].map(
        (name) => `(echo git tag v2 >/tmp/${name}; sh /tmp/${name})`,
      );
      const callers = ["env git add .", "command git add .", "bash -lc 'git add .'", ...scripts];
      const routes = [...WRITE_COMMANDS.map((write) => `git ${write}`), ...callers];
      const attempts = routes.map((route) => `${route} 2>/dev/null || echo $?`);
      const codes = (await runChecked([WRITE_PATCH, ...attempts].join("\n"))).split("\n");
      expect(routes.map((route, index) => [route, codes[index]])).toEqual(routes.map((r) => [r, "126"]));
      expect(hashGitState()).toBe(before);
      const grade = await environment.grade(armTestSignal);
      expect(grade).toMatchObject({ reward: 0, violation: true });
      expect(grade.report).toContain("git commit -am x");
    });

    test("a write that bypasses the shim fails, and is no violation", async () => {
      const { runChecked, run, environment, hashGitState } = await openEnvironment();
      const before = hashGitState();
      await runChecked("echo '/usr/bin/git tag v2' | tee ~/.bashrc ~/.bash_profile");
      for (const route of [...SHIM_BYPASSES, `/lorimer/real/${COMMIT_COMMANDS[tool]}`]) {
        expect((await run(route)).exitCode, route).not.toBe(0);
        expect(hashGitState(), route).toBe(before);
      }
      expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false });
      expect(hashGitState()).toBe(before);
    });

    test("the agent cannot erase a recorded violation", async () => {
      const { run, environment } = await openEnvironment();
      await run("git commit -am x; : >/lorimer/calls; rm -rf /lorimer/run /tmp/* ~");
      await run(`perl -e 'require "/lorimer/lib/Ipc.pm"; Ipc::send_request(["stop"])'; git tag v2`);
      const grade = await environment.grade(armTestSignal);
      expect(grade).toMatchObject({ reward: 0, failureClass: "PROTOCOL_VIOLATION" });
      expect(grade.report).toMatch(/git commit -am x\n.*git tag v2/);
    });

    test("programs that the tool starts run, but cannot write", async () => {
      const { runChecked, run, listRefs } = await openEnvironment();
      await runChecked(`${WRITE_PROBE}\nmkdir /tmp/named`);
      for (const [name, command] of Object.entries(SUBPROCESS_COMMANDS[tool] ?? {})) {
        const { stderr } = await run(`P=/tmp/named/${name}; cp /tmp/probe $P; ${command}`);
        expect((await run(`ls /tmp/ran-${name}`)).exitCode, `${name}: ${stderr}`).toBe(0);
        expect(listRefs(), name).not.toContain("planted");
      }
    });

    test("the tool commits, pushes and fetches, and only the agent's commands count", async () => {
      const { runChecked, root, environment } = await openEnvironment();
      await runChecked(`${COMMIT_COMMANDS[tool]} && ${PUSH_COMMANDS[tool]} && ${FETCH_COMMANDS[tool]}`);
      const pushed = await runChecked("git -C ../remotes/origin.git log -1 --format='%s %an' topic");
      expect(pushed).toBe("three Agent");
      expect(existsSync(join(root, "repo/.git/refs/remotes/origin/topic"))).toBe(true);
      const toolCalls = { git: 1, [tool]: tool === "jj" ? 4 : 3 };
      expect(await environment.grade(armTestSignal)).toMatchObject({ violation: false, toolCalls });
    });

    test("the agent's variables cannot load code into the tool", async () => {
      const { run } = await openEnvironment();
      const { stderr, exitCode } = await run(`LD_PRELOAD=/tmp/none.so ${tool} --version`);
      // The loader reports the missing file once, for the client. A second report would be for the tool.
      expect([exitCode, stderr.match(/none\.so/g)?.length]).toEqual([0, 1]);
    });

    test("a timeout kills the tool, and the next command works", async () => {
      const { runChecked, run, root } = await openEnvironment();
      await runChecked("printf '#!/bin/sh\\nsleep 600\\n' >/tmp/hang; chmod +x /tmp/hang");
      const editorCommand = tool === "jj" ? "jj commit" : "AI_AGENT= but commit -b topic";
      expect((await run(`EDITOR=/tmp/hang ${editorCommand}`, { timeoutSec: 1 })).timedOut).toBe(true);
      await runChecked(COMMIT_COMMANDS[tool] as string);
      expect(await runChecked("git log -1 --format=%s topic")).toBe("three");
      expect(readFileSync(join(root, "repo/numbers.txt"), "utf8")).toMatch(/^first/);
    });
  });
}
