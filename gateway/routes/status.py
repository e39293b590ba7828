"""/health, /ready, /v1/stats and /metrics"""

import asyncio
from typing import Literal

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST
from typing_extensions import TypedDict

from gateway import metrics
from gateway.http.openapi import described
from gateway.http.replies import json_reply
from gateway.services import SERVICES
from gateway.tasks.runner import RUNNER
from gateway.watch import fresh_stats
from spillgate import Code, SpillgateError, __version__
from spillgate.catalog import PROMPT, Catalog
from spillgate.host.machine import gpu_loads
from spillgate.protocol.stats import InpaintingModel, Stats
from spillgate.protocol.wire import EngineState

routes = web.RouteTableDef()

CAN_SERVE = ("ready", "empty")  # an empty overflow engine loads when it is needed


class ModelHealth(TypedDict):
    state: EngineState
    problem: str | None
    warning: str | None


class Health(TypedDict):
    status: Literal["healthy", "unhealthy"]
    version: str
    model_loaded: bool
    queue_size: int
    gpu_memory_utilization: float
    problem: str | None
    task_store_problem: str | None
    inpaint: InpaintingModel | None
    models: dict[str, ModelHealth]


class Ready(TypedDict):
    ready: Literal[True]


@routes.get("/health")
@described(reply=Health)
async def health(request: web.Request) -> web.Response:
    """Always 200. The body says what can serve, and why anything cannot."""
    services, runner = request.app[SERVICES], request.app[RUNNER]
    stats = problem = None
    try:
        stats = await fresh_stats(request.app)
        _check_serving(request, stats)
    except SpillgateError as error:
        problem = error.message
    models = stats["models"] if stats else {}
    catalog, switched = Catalog.from_stats(models), services.inpaint_model
    # The task API's clients mean their vision model, where that is what reads for them.
    watched = [n for n in catalog.readers_at("max")[:1] if PROMPT in catalog[n].parameters]
    cards = await asyncio.to_thread(gpu_loads)
    reply: Health = {
        "status": "unhealthy" if problem else "healthy",
        "version": __version__,
        "model_loaded": any(models[n]["state"] == "ready" for n in watched or catalog.serving()),
        "queue_size": runner.pending + sum(models[name]["queued"] for name in catalog.serving()),
        "gpu_memory_utilization": max((c.used / c.total for c in cards), default=0.0),
        "problem": problem,
        "task_store_problem": runner.problem,
        "inpaint": stats["inpaint"] if stats else None,
        "models": {
            name: {"state": m["state"], "problem": m["problem"], "warning": m["warning"]}
            for name, m in models.items()
        },
    }
    if switched:
        reply["inpaint"] = {"model": switched, "stand_in": None}
    return json_reply(reply)


@routes.get("/ready")
@described(reply=Ready)
async def ready(request: web.Request) -> web.Response:
    """200 once every eager engine has loaded or failed, while a model can serve; else 503."""
    stats = await fresh_stats(request.app)
    _check_serving(request, stats)
    if not stats["broker"]["settled"]:
        raise _not_ready("engines are loading", stats)
    return json_reply({"ready": True})


@routes.get("/v1/stats")
@described(reply=Stats)
async def stats(request: web.Request) -> web.Response:
    """The broker's queues, engines and counters."""
    return json_reply(await fresh_stats(request.app))


@routes.get("/metrics")
@described(returns="text/plain", reply=str)
async def prometheus(request: web.Request) -> web.Response:
    """The same, for Prometheus, with the GPUs' use."""
    body = await asyncio.to_thread(metrics.render, await fresh_stats(request.app))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _check_serving(request: web.Request, stats: Stats) -> None:
    if request.app[SERVICES].draining:
        raise SpillgateError(Code.SHUTTING_DOWN, "the server is stopping")
    models = stats["models"]
    if not any(models[name]["state"] in CAN_SERVE for name in Catalog.from_stats(models).serving()):
        raise _not_ready("no model can serve", stats)


def _not_ready(reason: str, stats: Stats) -> SpillgateError:
    states = ", ".join(f"{name} is {model['state']}" for name, model in stats["models"].items())
    return SpillgateError(Code.MODEL_UNAVAILABLE, f"{reason}: {states}", retry_after=1)
