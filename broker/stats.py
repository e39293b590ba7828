"""The broker's state, as the stats socket reports it."""

import os
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from broker.engines import EngineRecord, Engines
from broker.outcomes import Outcomes
from broker.scheduler import Scheduler
from broker.scheduler.model_queue import COUNTERS, ModelQueue
from broker.scheduler.state import Engine
from shm import Store
from spillgate.host.plan import Plan

_BEST_FIRST = ("ready", "loading", "empty", "starting", "stopping", "down", "unavailable")


def snapshot(
    scheduler: Scheduler,
    connected: Engines,
    outcomes: Mapping[str, Outcomes],
    store: Store,
    plan: Plan | None,
    uptime: float,
) -> dict[str, Any]:
    segments, nbytes = store.usage()
    models = {
        name: _model(scheduler, model_queue, connected, plan)
        | asdict(outcomes.get(name) or Outcomes())
        for name, model_queue in scheduler.model_queues.items()
    }
    settled = plan and not plan.unfinished and all(m.settled for m in connected.records.values())
    return {
        "broker": {
            "pid": os.getpid(),
            "uptime": uptime,
            "cores": scheduler.policy.cores,
            "overflow": scheduler.policy.overflow,
            "settled": bool(settled),  # every eager engine has loaded or failed
        },
        "shm": {"segments": segments, "bytes": nbytes},
        "inpaint": {"model": plan and plan.inpaint_model, "stand_in": plan and plan.stand_in},
        "notes": plan.notes if plan else [],
        "engines": [_engine(e, connected.records[name]) for name, e in scheduler.engines.items()],
        "models": models,
    }


def _engine(engine: Engine, record: EngineRecord) -> dict[str, Any]:
    spec, hello = engine.spec, record.hello
    return {
        "id": spec.id,
        "pid": record.pid,
        "model": spec.model,
        "device": spec.device,
        "tier": spec.tier,
        "state": engine.state,
        "problem": engine.problem,
        "out_of_memory": bool(hello and hello.out_of_memory),
        "known_answer": hello and hello.known_answer,
        "networks": hello.networks if hello else {},
        "gpu_claim_mb": record.plan and record.plan.gpu_claim_mb,
        "running": len(engine.runs),
        "threads": engine.threads if engine.runs else 0,
        "completed": engine.completed,
        "failed_batches": hello.failed_batches if hello else 0,
        "busy_seconds": engine.busy_seconds
        + (time.monotonic() - engine.accounted) * bool(engine.runs),
        "seconds_per_cost": engine.speed.pace,
    }


def _model(
    scheduler: Scheduler, model_queue: ModelQueue, connected: Engines, plan: Plan | None
) -> dict[str, Any]:
    engines = scheduler.usable(model_queue)
    state = min((engine.state for engine in engines), key=_BEST_FIRST.index, default="starting")
    pool = plan.models.get(model_queue.model) if plan else None
    warnings = [pool.warning if pool else None]
    for engine in engines:
        if hello := connected.records[engine.spec.id].hello:
            warnings += hello.warnings
    if state != "unavailable":  # so its other engines serve, and the loss would go unseen
        down = {e.problem: e for e in engines if e.state == "unavailable"}.values()
        warnings += [f"Its engine {e.spec.id} is unavailable: {e.problem}" for e in down]
    return {
        "state": state,
        "problem": engines[0].problem if state == "unavailable" else None,
        "warning": " ".join(dict.fromkeys(filter(None, warnings))) or None,
        "queued": len(model_queue.queue) + len(model_queue.cpu_queue),
        "capacity": scheduler.capacity(model_queue),
        "queued_bytes": model_queue.queue.nbytes + model_queue.cpu_queue.nbytes,
        "running": len({run.job for engine in engines for run in engine.runs.values()}),
        **{counter: model_queue.counts[counter] for counter in COUNTERS},
        "batch_sizes": {
            str(size): count for size, count in sorted(model_queue.batch_sizes.items())
        },
    }
