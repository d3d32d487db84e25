"""Runs the gepa package against a simulated world that answers on standard input."""

import json
import sys

import gepa


def send_request(**request):
    print(json.dumps(request), flush=True)
    return json.loads(sys.stdin.readline())


class SimulatorAdapter:
    """A candidate's one component is its id in the simulation."""

    def evaluate(self, batch, candidate, capture_traces=False):
        scores = send_request(kind="run", id=candidate["harness"], tasks=batch)
        traces = scores if capture_traces else None
        return gepa.EvaluationBatch(outputs=scores, scores=scores, trajectories=traces)

    def make_reflective_dataset(self, candidate, eval_batch, components_to_update):
        return {"harness": [{"score": score} for score in eval_batch.scores]}

    def propose_new_texts(self, candidate, reflective_dataset, components_to_update):
        return {"harness": send_request(kind="propose", id=candidate["harness"])}


class NullLogger:
    def log(self, message):
        pass


def should_stop(state):
    """Reports GEPA's current best candidate. The simulator replies whether every budget is exhausted."""
    scores = state.program_full_scores_val_set
    best = state.program_candidates[scores.index(max(scores))]
    return send_request(kind="best", id=best["harness"])


while campaign := send_request(kind="next"):
    tasks = list(range(campaign["taskCount"]))
    gepa.optimize(
        seed_candidate={"harness": campaign["seedId"]},
        trainset=tasks,
        valset=tasks,
        adapter=SimulatorAdapter(),
        stop_callbacks=should_stop,
        logger=NullLogger(),
        seed=campaign["index"],
    )
