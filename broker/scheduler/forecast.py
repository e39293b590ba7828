"""When work would end, which decides overflow and takeover.

Whatever is overdue is expected to be late by as much again, so waiting alone can turn a no into a
yes. Each no therefore comes with the time until which it holds. The answers are found by comparing
`now` with those same times, so that rounding cannot put a change on the wrong side of one.
"""

import math

from broker.scheduler.model_queue import ModelQueue
from broker.scheduler.state import Engine, Job, Run

# How far a duration may be from its forecast, as a share of it.
DOUBT = 0.1
_EPSILON = 1e-9


def load_time(engine: Engine) -> float:
    return engine.spec.load_seconds if engine.load_seconds is None else engine.load_seconds


def free_at(engine: Engine, pace: float) -> float | None:
    """When an engine should be able to begin something new. None if it can now."""
    if engine.state in ("starting", "loading"):
        return engine.since + load_time(engine)
    if not engine.runs:
        return None
    if any(run.wanted for run in engine.runs.values()):
        return engine.due(pace)
    return max(run.stopped_at for run in engine.runs.values())


def free_in(engine: Engine, pace: float, now: float) -> float:
    """The same, in seconds from now."""
    free = free_at(engine, pace)
    return 0.0 if free is None else abs(free - now)


def overflow_gains(lane: ModelQueue, engine: Engine, job: Job, now: float) -> bool:
    return overflow_at(lane, engine, job, now) <= now


def overflow_at(model_queue: ModelQueue, engine: Engine, job: Job, now: float) -> float:
    """`now`, if this idle overflow engine would finish `job` before the others got through to it.

    Otherwise the time at which one of them would be too late for its share of the jobs.
    """
    pace = model_queue.pace(engine)
    if pace is None:
        loading = any(e.state == "loading" for e in model_queue.overflows)
        return now if model_queue.primary_gone and not loading else math.inf
    duration = job.cost * pace + (load_time(engine) if engine.state == "empty" else 0.0)
    count, cost = model_queue.queue.ahead_of_callers_end(job)
    mean_cost, look_again = cost / count, math.inf
    for other in model_queue.engines:
        if other is engine or other.state not in ("starting", "loading", "ready"):
            continue
        if other.spec.tier == "overflow" and other.state != "loading" and not other.runs:
            continue  # it faces the same choice, and must not leave it to this one
        other_pace = model_queue.pace(other)
        if other_pace is None:
            return math.inf  # a primary that is loading for the first time
        each = max(mean_cost * other_pace / (other.threads if other.runs else 1), _EPSILON)
        share, until = _share(count, each, duration, free_at(other, other_pace), now)
        count, look_again = count - share, min(look_again, until)
        if not count:
            return look_again
    return now


def _share(
    count: int, each: float, duration: float, free: float | None, now: float
) -> tuple[int, float]:
    """How many of `count` jobs an engine would do within `duration`, and until when that holds."""
    window = duration if free is None else duration - abs(free - now)
    share = math.floor(max(0.0, window) / each + _EPSILON)
    if free is None:
        return min(count, share), math.inf
    # Once it is overdue the comparison decides, so the count starts from one too many.
    for jobs in range(min(count, share + (now >= free)), 0, -1):
        if now < (until := free + duration - (jobs - _EPSILON) * each):
            return jobs, until
    return 0, math.inf


def takeover(model_queue: ModelQueue, primary: Engine, now: float) -> tuple[Run | None, float]:
    """The overflow run that an idle primary would beat by most; else when to look again."""
    best, best_gain, look_again = None, -math.inf, math.inf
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
            if due - needed <= now < due + needed:
                look_again = min(look_again, due + needed)
            elif (gain := abs(due - now) - needed) > best_gain:
                best, best_gain = run, gain
    return best, look_again
