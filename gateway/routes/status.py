"""/health, /ready, /v1/stats and /metrics"""

import asyncio
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from gateway import metrics
from gateway.http.replies import json_reply
from gateway.services import SERVICES
from gateway.tasks.runner import RUNNER
from gateway.watch import fresh_stats
from spillgate import Code, SpillgateError, __version__
from spillgate.host.machine import gpu_loads
from spillgate.settings.schema import DEEPSEEK

routes = web.RouteTableDef()

CAN_SERVE = ("ready", "empty")  # an empty overflow engine loads when it is needed


@routes.get("/health")
async def health(request: web.Request) -> web.Response:
    """Always 200. The body says what can serve, and why anything cannot."""
    services, runner = request.app[SERVICES], request.app[RUNNER]
    stats: dict[str, Any] = {"models": {}, "inpaint": None}
    try:
        stats = await fresh_stats(request.app)
        _check_serving(request, stats)
        problem = None
    except SpillgateError as error:
        problem = error.message
    models = {name: model for name, model in stats["models"].items() if name != "pdf"}
    watched = [models[DEEPSEEK]] if DEEPSEEK in models else models.values()
    switched = services.inpaint_model
    cards = await asyncio.to_thread(gpu_loads)
    return json_reply(
        {
            "status": "unhealthy" if problem else "healthy",
            "version": __version__,
            "model_loaded": any(model["state"] == "ready" for model in watched),
            "queue_size": runner.pending + sum(model["queued"] for model in models.values()),
            "gpu_memory_utilization": max((c.used / c.total for c in cards), default=0.0),
            "problem": problem,
            "task_store_problem": runner.problem,
            "inpaint": {"model": switched, "stand_in": None} if switched else stats["inpaint"],
            "models": {
                name: {key: model[key] for key in ("state", "problem", "warning")}
                for name, model in stats["models"].items()
            },
        }
    )


@routes.get("/ready")
async def ready(request: web.Request) -> web.Response:
    """200 once every eager engine has loaded or failed, while a model can serve; else 503."""
    stats = await fresh_stats(request.app)
    _check_serving(request, stats)
    if not stats["broker"]["settled"]:
        raise _not_ready("engines are loading", stats)
    return json_reply({"ready": True})


@routes.get("/v1/stats")
async def stats(request: web.Request) -> web.Response:
    """The broker's queues, engines and counters."""
    return json_reply(await fresh_stats(request.app))


@routes.get("/metrics")
async def prometheus(request: web.Request) -> web.Response:
    """The same, for Prometheus, with the GPUs' use."""
    body = await asyncio.to_thread(metrics.render, await fresh_stats(request.app))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _check_serving(request: web.Request, stats: dict[str, Any]) -> None:
    if request.app[SERVICES].draining:
        raise SpillgateError(Code.SHUTTING_DOWN, "the server is stopping")
    if not any(m["state"] in CAN_SERVE for name, m in stats["models"].items() if name != "pdf"):
        raise _not_ready("no model can serve", stats)


def _not_ready(reason: str, stats: dict[str, Any]) -> SpillgateError:
    states = ", ".join(f"{name} is {model['state']}" for name, model in stats["models"].items())
    return SpillgateError(Code.MODEL_UNAVAILABLE, f"{reason}: {states}", retry_after=1)
