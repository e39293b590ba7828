"""The broker's state, as its stats report it."""

import os
import time
from collections.abc import Mapping

import msgspec

from broker.engines import EngineRecord, Engines
from broker.outcomes import Outcomes
from broker.scheduler import Scheduler
from broker.scheduler.model_queue import ModelQueue
from broker.scheduler.state import Engine
from spillgate.host.plan import Plan
from spillgate.protocol.stats import (
    EngineStats,
    GatewayStats,
    ModelStats,
    ModelSummary,
    SharedMemory,
    Stats,
)
from spillgate.protocol.wire import EngineState

_BEST_FIRST: tuple[EngineState, ...] = (
    "ready",
    "loading",
    "empty",
    "starting",
    "stopping",
    "down",
    "unavailable",
)


def snapshot(
    scheduler: Scheduler,
    connected: Engines,
    outcomes: Mapping[str, Outcomes],
    shm: SharedMemory,
    plan: Plan | None,
    uptime: float,
    gateways: dict[str, GatewayStats],
) -> Stats:
    records = connected.records
    settled = plan and not plan.unfinished and all(record.settled for record in records.values())
    return {
        "broker": {
            "pid": os.getpid(),
            "uptime": uptime,
            "cores": scheduler.policy.cores,
            "overflow": scheduler.policy.overflow,
            "settled": bool(settled),
        },
        "shm": shm,
        "inpaint": {
            "model": plan.inpaint_model if plan else None,
            "stand_in": plan.stand_in if plan else None,
        },
        "notes": plan.notes if plan else [],
        "engines": [_engine(engine, records[name]) for name, engine in scheduler.engines.items()],
        "models": {
            name: _model(scheduler, queue, records, plan, outcomes.get(name) or Outcomes())
            for name, queue in scheduler.model_queues.items()
        },
        "gateways": gateways,
    }


def summaries(
    scheduler: Scheduler, connected: Engines, plan: Plan | None
) -> dict[str, ModelSummary]:
    queues = scheduler.model_queues
    return {name: _summary(scheduler, queues[name], connected.records, plan) for name in queues}


def _summary(
    scheduler: Scheduler, queue: ModelQueue, records: Mapping[str, EngineRecord], plan: Plan | None
) -> ModelSummary:
    engines = scheduler.usable(queue)
    state: EngineState = min(
        (engine.state for engine in engines), key=_BEST_FIRST.index, default="starting"
    )
    pool = plan.models.get(queue.model) if plan else None
    hellos = filter(None, (records[engine.spec.id].hello for engine in queue.primaries))
    return {
        "state": state,
        "problem": engines[0].problem if state == "unavailable" else None,
        "capacity": scheduler.capacity(queue),
        "declaration": msgspec.to_builtins(pool.declaration) if pool else None,
        "fingerprint": next(filter(None, (hello.fingerprint for hello in hellos)), None),
    }


def _model(
    scheduler: Scheduler,
    queue: ModelQueue,
    records: Mapping[str, EngineRecord],
    plan: Plan | None,
    outcomes: Outcomes,
) -> ModelStats:
    summary, engines = _summary(scheduler, queue, records, plan), scheduler.usable(queue)
    pool = plan.models.get(queue.model) if plan else None
    warnings = [pool.warning if pool else None]
    for engine in engines:
        if hello := records[engine.spec.id].hello:
            warnings += hello.warnings
    if summary["state"] != "unavailable":  # so its other engines serve, and the loss goes unseen
        down = {e.problem: e for e in engines if e.state == "unavailable"}.values()
        warnings += [f"Its engine {e.spec.id} is unavailable: {e.problem}" for e in down]
    counts = queue.counts
    return {
        **summary,
        "warning": " ".join(dict.fromkeys(filter(None, warnings))) or None,
        "queued": len(queue.queue) + len(queue.cpu_queue),
        "queued_bytes": queue.queue.nbytes + queue.cpu_queue.nbytes,
        "running": len({run.job for engine in engines for run in engine.runs.values()}),
        "completed": counts["completed"],
        "failed": counts["failed"],
        "cancelled": counts["cancelled"],
        "rejected": counts["rejected"],
        "retried": counts["retried"],
        "overflowed": counts["overflowed"],
        "taken_over": counts["taken_over"],
        "batch_sizes": {str(size): count for size, count in sorted(queue.batch_sizes.items())},
        "errors": outcomes.errors,
        "waiting_seconds": msgspec.to_builtins(outcomes.waiting_seconds),
        "running_seconds": msgspec.to_builtins(outcomes.running_seconds),
    }


def _engine(engine: Engine, record: EngineRecord) -> EngineStats:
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
        "known_answer": hello.known_answer if hello else None,
        "fingerprint": hello.fingerprint if hello else None,
        "networks": hello.networks if hello else {},
        "gpu_claim_mb": record.plan.gpu_claim_mb if record.plan else None,
        "running": len(engine.runs),
        "threads": engine.threads if engine.runs else 0,
        "completed": engine.completed,
        "failed_batches": hello.failed_batches if hello else 0,
        "busy_seconds": engine.busy_seconds
        + (time.monotonic() - engine.accounted) * bool(engine.runs),
        "seconds_per_cost": engine.speed.pace,
    }
