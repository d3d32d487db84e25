"""Runs pydantic-deep's command-line agent, headless, inside the task's container.

Its own `run` command is not used: that takes no instructions or skills, loads the task's `.env`,
leaves files in the workdir, asks PyPI for updates, and exits 0 after a provider's error.
"""

import asyncio
import contextlib
import json
import os
import site
import sys
import tempfile
import urllib.request
from pathlib import Path

job = json.loads(Path(sys.argv[1]).read_text())
site.addsitedir(job["packages"])
relay_url = os.environ["LORIMER_RELAY"]
auth_headers = {"authorization": f"Bearer {job['token']}"}

from apps.cli.agent import create_cli_agent
from openai import AsyncOpenAI
from pydantic_ai.exceptions import UsageLimitExceeded
from pydantic_ai.models import infer_model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import UsageLimits

INCLUDE_FLAGS = ["todo", "subagents", "skills", "plan", "memory", "teams", "browser", "liteparse"]
ARGUMENT_NAMES = {
    "context": "context_discovery",
    **{flag: f"include_{flag}" for flag in INCLUDE_FLAGS},
}


class ReportingModel(WrapperModel):
    """Under direct access, reports each call to the driver, for the trajectory and the limits."""

    async def request(self, messages, *args):
        history = [message for item in messages for message in to_chat_messages(item)]
        try:
            response = await super().request(messages, *args)
        except Exception as error:
            status = getattr(error, "status_code", None)
            await post_to_relay(
                "/report", messages=history, failure={"status": status, "reason": repr(error)}
            )
            raise
        usage = response.usage
        tokens = [usage.input_tokens, usage.cache_read_tokens, usage.output_tokens]
        await post_to_relay(
            "/report", messages=[*history, *to_chat_messages(response)], tokens=tokens
        )
        return response


def to_chat_messages(message):
    if message.kind == "response":
        calls = [
            {"id": call.tool_call_id, "name": call.tool_name, "arguments": call.args_as_json_str()}
            for call in message.tool_calls
        ]
        return [{"role": "assistant", "content": message.text or "", "toolCalls": calls}]
    system = [{"role": "system", "content": message.instructions}] if message.instructions else []
    return system + [
        {"role": "tool", "toolCallId": part.tool_call_id, "content": str(part.content)}
        if hasattr(part, "tool_call_id")
        else {"role": "user", "content": str(part.content)}
        for part in message.parts
    ]


async def post_to_relay(path, **body):
    request = urllib.request.Request(relay_url + path, json.dumps(body).encode(), auth_headers)
    await asyncio.to_thread(lambda: urllib.request.urlopen(request).close())


def create_model(home):
    direct = job["direct"]
    if not direct:
        # The gateway retries and waits on rate limits, so the client must do neither.
        client = AsyncOpenAI(
            base_url=f"{relay_url}/v1", api_key=job["token"], timeout=None, max_retries=0
        )
        return OpenAIChatModel(job["model"], provider=OpenAIProvider(openai_client=client))
    secrets = dict(direct["variables"])
    for name, content in direct["files"].items():
        (home / name).write_text(content)
        secrets[name] = str(home / name)
    os.environ.update(secrets)
    model = ReportingModel(infer_model(direct["model"]))
    # The agent's commands inherit this environment. A file is read again when a token is renewed.
    for name in direct["variables"]:
        del os.environ[name]
    return model


def configure_tracing():
    import logfire
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    os.environ["OTEL_RESOURCE_ATTRIBUTES"] = job["tags"]
    exporter = OTLPSpanExporter(endpoint=f"{relay_url}/v1/traces", headers=auth_headers, timeout=60)
    logfire.configure(
        service_name="pydantic-deep",
        send_to_logfire=False,
        console=False,
        metrics=False,
        additional_span_processors=[BatchSpanProcessor(exporter)],
    )
    logfire.instrument_pydantic_ai()


async def main(home):
    if job["tags"] is not None:
        configure_tracing()
    model = create_model(home)
    await post_to_relay("/ready")
    for path, text in job["files"].items():
        (home / "harness" / path).parent.mkdir(parents=True, exist_ok=True)
        (home / "harness" / path).write_text(text, encoding="utf-8")
    flags = dict(job["flags"])
    limits = UsageLimits(request_limit=flags.pop("max_turns", None))
    timeout = flags.pop("timeout", None)
    agent, deps = create_cli_agent(
        model=model,
        working_dir=os.getcwd(),
        non_interactive=True,
        config_path=home / "no-config.toml",
        extra_instructions=job["files"].get("instructions.md", "").strip(),
        skills_dir=str(home / "harness" / "skills"),
        **{ARGUMENT_NAMES.get(flag, flag): value for flag, value in flags.items()},
    )
    with contextlib.suppress(UsageLimitExceeded, TimeoutError):
        run = agent.run(job["instruction"], deps=deps, usage_limits=limits)
        await asyncio.wait_for(run, timeout)


with tempfile.TemporaryDirectory() as home:
    asyncio.run(main(Path(home)))
