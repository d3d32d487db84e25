"""Runs an evolved Terminus 2, inside a sandbox, against an environment that is only a proxy.

The job arrives as JSON on standard input. Without an instruction, the agent is only constructed.
"""

import asyncio
import json
import os
import sys
import urllib.request
from base64 import b64encode
from pathlib import Path
from shlex import quote

import litellm.main
from harbor.agents.terminus_2 import Terminus2
from harbor.environments.base import ExecResult
from harbor.models.agent.context import AgentContext
from harbor.models.trial.paths import TrialPaths

job = json.load(sys.stdin)
relay_url = os.environ.get("LORIMER_RELAY", "http://127.0.0.1")

# The relay serves chat completions for every model; the gateway picks the endpoint's real API.
litellm.main.responses_api_bridge_check = lambda model, *_, **__: ({}, model)
litellm.disable_hf_tokenizer_download = True


def post_to_relay(path, body):
    headers = {"authorization": f"Bearer {job['token']}"}
    request = urllib.request.Request(relay_url + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


class ProxiedEnvironment:
    """The part of Harbor's environment that an agent uses. All of it runs as the task's user."""

    session_id = "episode"
    default_user = None
    trial_paths = TrialPaths(trial_dir=Path("/tmp/trial"))

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        result = await self._send_exec_request(
            command=command, cwd=cwd, env=env, timeoutSec=timeout_sec
        )
        if result["timedOut"]:
            raise RuntimeError(f"Command timed out after {timeout_sec} seconds")
        # Harbor's Docker backend returns both streams as one.
        output = result["stdout"] + result["stderr"]
        return ExecResult(stdout=output or None, stderr=None, return_code=result["exitCode"])

    async def is_dir(self, path, user=None):
        return (await self.exec(f"test -d {quote(str(path))}")).return_code == 0

    async def is_file(self, path, user=None):
        return (await self.exec(f"test -f {quote(str(path))}")).return_code == 0

    async def upload_file(self, source_path, target_path):
        target = quote(str(target_path))
        result = await self._send_exec_request(
            command=f'mkdir -p "$(dirname {target})" && base64 -d > {target}',
            stdin=b64encode(Path(source_path).read_bytes()).decode(),
        )
        if result["exitCode"] != 0:
            raise RuntimeError(f"Could not upload {target_path}: {result['stderr']}")

    async def upload_dir(self, source_dir, target_dir):
        for path in Path(source_dir).rglob("*"):
            if path.is_file():
                await self.upload_file(path, Path(target_dir) / path.relative_to(source_dir))

    async def _send_exec_request(self, **call):
        body = {key: value for key, value in call.items() if value is not None}
        return await asyncio.to_thread(post_to_relay, "/exec", body)


async def main():
    os.environ["OPENAI_API_KEY"] = job["token"]
    os.environ["OPENAI_BASE_URL"] = f"{relay_url}/v1"
    environment = ProxiedEnvironment()
    environment.trial_paths.mkdir()
    if "instruction" in job:
        post_to_relay("/ready", {})
    sys.path.insert(0, job["harness"])
    from agent import Agent

    if not issubclass(Agent, Terminus2):
        raise TypeError("Agent must be a subclass of Terminus2")
    agent = Agent(
        logs_dir=environment.trial_paths.agent_dir,
        model_name=f"openai/{job['model'].removeprefix('openai/')}",
        api_base=f"{relay_url}/v1",
        record_terminal_session=False,
        **job["kwargs"],
    )
    if "instruction" in job:
        await agent.setup(environment)
        await agent.run(job["instruction"], environment, AgentContext())


asyncio.run(main())
