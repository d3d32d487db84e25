"""A Harbor agent that exposes its environment to a Lorimer process, by RPC over JSON Lines.

The bridge announces a phase (`setup` or `run`), serves `exec`, `upload` and `write` calls in any
order, and ends the phase on `done`. No part of a harness is ever imported here.
"""

import asyncio
import base64
import json
import tempfile
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities

MAX_LINE_BYTES = 2**28
STOP_TIMEOUT_SEC = 20
STANDALONE_SCRIPT = Path(__file__).resolve().parents[3] / "dist/recipe/runner/harbor/standalone.js"


class RpcChannel:
    """The peer of runner/harbor/rpc-channel.ts. `read` and `write` transfer whole lines."""

    def __init__(self, read, write):
        self._read = read
        self._write = write

    def send_message(self, **message):
        self._write(json.dumps(message).encode() + b"\n")

    async def serve_phase(self, environment, **phase):
        """Serves calls until the peer sends `done`, and returns that message."""
        self.send_message(**phase)
        calls = []
        try:
            while line := await self._read():
                message = json.loads(line)
                if message["kind"] == "done":
                    return message
                calls = [call for call in calls if not call.done()]
                calls.append(asyncio.create_task(self._handle_call(environment, message)))
            raise RuntimeError("the Lorimer process exited without sending `done`")
        finally:
            for call in calls:
                call.cancel()

    async def _handle_call(self, environment, call):
        try:
            output, exit_code = "", 0
            if call["kind"] == "upload":
                await environment.upload_file(call["source"], call["target"])
            elif call["kind"] == "write":
                with tempfile.TemporaryDirectory() as temp_dir:
                    source = Path(temp_dir, "content")
                    source.write_bytes(base64.b64decode(call["content"]))
                    source.chmod(0o644)
                    await environment.upload_file(source, call["target"])
            else:
                user = "root" if call["asRoot"] else None
                result = await environment.exec(
                    call["command"], user=user, timeout_sec=call["timeoutSec"]
                )
                output, exit_code = (
                    (result.stdout or "") + (result.stderr or ""),
                    result.return_code,
                )
        except Exception as error:
            output, exit_code = f"{type(error).__name__}: {error}", None
        self.send_message(kind="response", id=call["id"], output=output, exitCode=exit_code)


class BridgeAgent(BaseAgent):
    """Subclasses implement `run_phase`, which connects to the Lorimer process."""

    capabilities = AgentCapabilities(atif=True, skills=True, mcp_servers=True)

    @staticmethod
    def name():
        return "lorimer"

    def version(self):
        return "1"

    async def setup(self, environment):
        await self.run_phase(environment, kind="setup")

    async def run(self, instruction, environment, context):
        instruction = self._extend_instruction(instruction)
        done = await self.run_phase(environment, kind="run", instruction=instruction)
        for field, value in done.get("context", {}).items():
            setattr(context, field, value)

    def _extend_instruction(self, instruction):
        """Appends the task's skills directory and MCP servers, as Terminus 2 does."""
        lines = [f"Skills for this task are in {self.skills_dir}."] if self.skills_dir else []
        for server in self.mcp_servers:
            address = server.url or " ".join([server.command, *server.args])
            lines.append(f"MCP server {server.name} ({server.transport}): {address}")
        return "\n\n".join([instruction, *lines])


class Harness(BridgeAgent):
    """For plain `harbor run`: `-a lorimer_bridge:Harness --ak harness=DIR`."""

    def __init__(
        self, *args, harness, api="chat", effort=None, direct_access=False, flags=None, **kwargs
    ):
        super().__init__(*args, **kwargs)
        self._settings = {
            "harness": str(Path(harness).resolve()),
            "model": self.model_name,
            "api": api,
            "effort": effort,
            "directAccess": direct_access,
            "agentKwargs": flags or {},
            "logsDir": str(Path(self.logs_dir).resolve()),
        }

    async def run_phase(self, environment, **phase):
        pipe = asyncio.subprocess.PIPE
        node = await asyncio.create_subprocess_exec(
            "node",
            STANDALONE_SCRIPT,
            json.dumps(self._settings),
            stdin=pipe,
            stdout=pipe,
            limit=MAX_LINE_BYTES,
        )
        channel = RpcChannel(node.stdout.readline, node.stdin.write)
        serving = asyncio.create_task(channel.serve_phase(environment, **phase))
        try:
            done = await asyncio.shield(serving)
        except asyncio.CancelledError:
            # Harbor's timeout stops nothing in the container, so let Lorimer kill its commands.
            channel.send_message(kind="stop")
            await asyncio.wait([serving], timeout=STOP_TIMEOUT_SEC)
            raise
        finally:
            serving.cancel()
            if node.returncode is None:
                node.kill()
            await node.wait()
        if done.get("error"):
            # Harbor decides by an exception's name whether to grade or retry.
            raise type(done["error"]["name"], (Exception,), {})(done["error"]["message"])
        return done
