"""When work would end, which decides overflow and takeover."""

import math

from broker.scheduler.model_queue import ModelQueue
from broker.scheduler.state import Engine, Job, Run

# How far a duration may be from its forecast, as a share of it.
DOUBT = 0.1
_EPSILON = 1e-9


def load_time(engine: Engine) -> float:
    return engine.spec.load_seconds if engine.load_seconds is None else engine.load_seconds


def free_in(engine: Engine, pace: float, now: float) -> float:
    """The seconds until an engine could begin something new.

    Whatever is overdue is expected to be late by as much again.
    """
    if engine.state in ("starting", "loading"):
        return abs(engine.since + load_time(engine) - now)
    if not any(run.wanted for run in engine.runs.values()):
        return 0.0
    return abs(engine.due(pace) - now)


def overflow_gains(model_queue: ModelQueue, engine: Engine, job: Job, now: float) -> bool:
    """Would this idle overflow engine finish `job` before the others could get through to it?"""
    pace = model_queue.pace(engine)
    if pace is None:
        return model_queue.primary_gone and not any(
            e.state == "loading" for e in model_queue.overflows
        )
    duration = job.cost * pace + (load_time(engine) if engine.state == "empty" else 0.0)
    count, cost = model_queue.queue.ahead_of_callers_end(job)
    for other in model_queue.engines:
        if other is engine or other.state not in ("starting", "loading", "ready"):
            continue
        if other.spec.tier == "overflow" and other.state != "loading" and not other.runs:
            continue  # it faces the same choice, and must not leave it to this one
        other_pace = model_queue.pace(other)
        if other_pace is None:
            return False  # a primary that is loading for the first time
        window = duration - free_in(other, other_pace, now)
        each = cost / count * other_pace / (other.threads if other.runs else 1)
        count_there = math.floor(max(0.0, window) / max(each, _EPSILON) + _EPSILON)
        if count_there >= count:
            return False
        count, cost = count - count_there, cost - count_there * cost / count
    return True


def takeover(model_queue: ModelQueue, primary: Engine, now: float) -> tuple[Run | None, float]:
    """The overflow run that an idle primary would beat by most; else when to look again."""
    best, best_gain, look_again = None, 0.0, math.inf
    own_pace = model_queue.pace(primary)
    for engine in model_queue.overflows:
        pace = model_queue.pace(engine) if engine.runs else None
        if pace is None or own_pace is None:
            continue
        duration = sum(run.job.cost for run in engine.runs.values()) * pace / engine.threads
        due = engine.due(pace)
        for run in engine.runs.values():
            job = run.job
            if not run.wanted or len(job.runs) > 1 or (job.needs_cpu and not primary.on_cpu):
                continue
            # The primary has nothing else to do, so it gets the benefit of the doubt.
            needed = job.cost * own_pace - DOUBT * duration
            gain = abs(due - now) - needed
            if gain > best_gain:
                best, best_gain = run, gain
            look_again = min(look_again, max(due + needed, now) + 1e-3)
    return best, look_again
