"""Runs one Harbor trial for the driver, which is connected to stdin and stdout.

The first input line is the trial's configuration, and the last output line is its result. When
stdin closes, however the driver exited, the environment is stopped and this process group killed.
"""

import asyncio
import json
import os
import signal
import sys
import threading
import time

import harbor.verifier.factory
from harbor.environments.factory import EnvironmentFactory
from harbor.models.environment_type import EnvironmentType
from harbor.models.trial.config import TrialConfig
from harbor.trial.trial import Trial

from lorimer_bridge import BridgeAgent, RpcChannel
from lorimer_verifier import GuardedVerifier

TEARDOWN_TIMEOUT_SEC = 60

input_lines = asyncio.Queue()


class DriverAgent(BridgeAgent):
    channel: RpcChannel
    step_timeouts: list

    async def run_phase(self, environment, **phase):
        if phase["kind"] == "run":
            phase["timeoutSec"] = self.step_timeouts.pop(0)
        return await self.channel.serve_phase(environment, **phase)


async def run_trial(channel):
    config = TrialConfig.model_validate_json(await input_lines.get())
    trial = await Trial.create(config)
    task = trial.task.config
    DriverAgent.channel = channel
    DriverAgent.step_timeouts = [
        step.agent.timeout_sec or task.agent.timeout_sec for step in task.steps or [task]
    ]
    result = await trial.run()
    return {
        "steps": [step.model_dump(mode="json") for step in result.step_results or []],
        "trial": result.model_dump(mode="json", exclude={"config", "step_results"}),
        "stepCount": len(task.steps or []),
        "finalOnly": task.multi_step_reward_strategy == "final",
    }


def read_stdin(loop, trial):
    """Runs on its own thread, so that a blocked event loop cannot outlive the driver."""
    for line in sys.stdin.buffer:
        loop.call_soon_threadsafe(input_lines.put_nowait, line)
    loop.call_soon_threadsafe(trial.cancel)
    time.sleep(TEARDOWN_TIMEOUT_SEC)
    os.killpg(0, signal.SIGKILL)


async def main():
    # Redirect stdout to stderr, so that Harbor and its backends cannot write to the channel.
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def write_line(line):
        try:
            output.write(line)
            output.flush()
        except BrokenPipeError:
            pass

    channel = RpcChannel(input_lines.get, write_line)
    trial = asyncio.create_task(run_trial(channel))
    loop = asyncio.get_running_loop()
    threading.Thread(target=read_stdin, args=(loop, trial), daemon=True).start()
    try:
        channel.send_message(kind="result", **await trial)
    except Exception as error:
        channel.send_message(kind="error", reason=f"{type(error).__name__}: {error}")
    finally:
        # Harbor shields an environment's teardown, which then outlives a cancelled trial.
        if other_tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(
                other_tasks, timeout=TEARDOWN_TIMEOUT_SEC if trial.cancelled() else 0
            )
        os.killpg(0, signal.SIGKILL)


def check_backend(environment):
    """Exits with Harbor's error message if the backend lacks its package, key or engine."""
    names = EnvironmentFactory.registered_names()
    if environment not in names:
        sys.exit(f"no such environment; Harbor has {', '.join(names)}")
    try:
        backend = EnvironmentFactory.get_environment_class(EnvironmentType(environment))
        # Harbor itself detects a missing package only when it creates the first sandbox.
        if not getattr(sys.modules[backend.__module__], f"_HAS_{environment.upper()}", True):
            sys.exit(f"its package is missing: install Harbor as 'harbor[{environment}]'")
        backend.preflight(kwargs=json.load(sys.stdin))
    except Exception as error:
        sys.exit(str(error))


if __name__ == "__main__":
    if sys.argv[1:]:
        check_backend(sys.argv[1])
    else:
        # Harbor's option for a custom verifier would break tasks that are graded separately.
        harbor.verifier.factory.Verifier = GuardedVerifier
        asyncio.run(main())
