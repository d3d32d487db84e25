"""Harbor's verifier, guarded against the processes and files that the agent left."""

import os
import re
import secrets
import shutil
import tempfile
from pathlib import Path

from harbor.verifier.verifier import Verifier

# Harbor's rewardkit writes the usual files without naming them.
REWARD_REFERENCE = re.compile(rb"reward\.(?:txt|json)|rewardkit")
REWARD_REDIRECTION = re.compile(rb"(>\s*[\"']?)/logs/verifier/(?=reward\.(?:txt|json))")
UNREADABLE_REWARD = "(not a readable file)"
# Prints the reward files that are not regular files. Exits with 0 if a removed one reappears.
INSPECT_REWARDS_COMMAND = """
for path in /logs/verifier/reward.txt /logs/verifier/reward.json; do
  if [ -L $path ] || { [ -e $path ] && [ ! -f $path ]; }; then echo "irregular=${path##*/}"; fi
done
rm -rf /logs/verifier/reward.*; sleep 1.2; ls -d /logs/verifier/reward.*
"""


class GuardedVerifier(Verifier):
    def __init__(self, *, environment, **kwargs):
        super().__init__(environment=GuardedEnvironment(environment), **kwargs)


class GuardedEnvironment:
    """An environment in which the tests write their reward to a path that the agent never saw.

    The agent's services run during the tests, and one could keep rewriting the usual files.
    Only tests that do nothing with those files but redirect output to them can safely be changed.
    After any others, a reward file that reappears after removal is flagged by a file `planted`.
    """

    def __init__(self, environment):
        self._environment = environment
        self._private_dir = f"/.{secrets.token_hex(8)}"
        self._redirected = False

    def __getattr__(self, name):
        return getattr(self._environment, name)

    async def upload_dir(self, source_dir, target_dir):
        with tempfile.TemporaryDirectory() as temp_dir:
            tests = shutil.copytree(source_dir, Path(temp_dir, "tests"), symlinks=True)
            if self._redirect_rewards(tests):
                self._redirected = True
                await self._create_private_dir()
            await self._environment.upload_dir(source_dir=tests, target_dir=target_dir)

    async def _create_private_dir(self):
        """Only the verifier's user may write there, and only root can move it."""
        stdout = (await self._environment.exec("echo uid=$(id -u)")).stdout or ""
        owner = match[1] if (match := re.search(r"uid=(\d+)", stdout)) else "0"
        command = f"mkdir -p -m 755 {self._private_dir} && chown {owner} {self._private_dir}"
        await self._environment.exec(command, user="root")

    def _redirect_rewards(self, tests):
        files = [path for path in tests.rglob("*") if path.is_file() and not path.is_symlink()]
        texts = {path: text for path in files if REWARD_REFERENCE.search(text := path.read_bytes())}
        for text in texts.values():
            code = re.sub(rb"(?m)^\s*#.*", b"", text)
            if len(REWARD_REFERENCE.findall(code)) != len(REWARD_REDIRECTION.findall(code)):
                return False
        for path, text in texts.items():
            path.chmod(path.stat().st_mode | 0o200)
            path.write_bytes(REWARD_REDIRECTION.sub(rb"\1%s/" % self._private_dir.encode(), text))
        return any(REWARD_REDIRECTION.search(text) for text in texts.values())

    async def download_dir(self, source_dir, target_dir):
        await self._environment.download_dir(source_dir=source_dir, target_dir=target_dir)
        is_rewritten = False
        if self._redirected:
            for path in Path(target_dir).glob("reward.*"):
                remove_path(path)
            await self._environment.download_dir(
                source_dir=self._private_dir, target_dir=target_dir
            )
        else:
            result = await self._environment.exec(INSPECT_REWARDS_COMMAND, user="root")
            is_rewritten = result.return_code == 0
            # Harbor 0.32 omits special files and escaping symlinks from a download.
            for name in re.findall(r"irregular=(reward\.(?:txt|json))", result.stdout or ""):
                if not os.path.lexists(path := Path(target_dir, name)):
                    path.write_text(UNREADABLE_REWARD)
        # Harbor and the driver read these files on the host, where no symlink may be followed.
        for path in Path(target_dir).iterdir():
            if path.is_symlink() or not path.is_file():
                sanitize_log_entry(path)
        if is_rewritten:
            Path(target_dir, "planted").touch()


def sanitize_log_entry(path):
    """Replaces `path` by a regular file, or removes it.

    An unreadable reward file becomes invalid text, so that the other reward file does not count.
    """
    target = Path(os.path.realpath(path))
    is_sibling = target.parent == path.parent.resolve()
    is_dangling = is_sibling and not target.exists()
    is_readable = is_sibling and target.is_file()
    remove_path(path)
    if path.stem != "reward" or is_dangling:
        return
    if is_readable:
        shutil.copyfile(target, path)
    else:
        path.write_text(UNREADABLE_REWARD)


def remove_path(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink()
