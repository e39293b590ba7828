"""Spillgate at its defaults, as a contender."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from spillgate.host.machine import visible_gpus
from tests import standins
from tests.server import Endpoint, Server

ModelsDir = Annotated[
    Path | None, typer.Option(help="Weights for both sides.", show_default="the tests' own")
]


def weights(models_dir: Path | None) -> Path:
    if models_dir:
        return models_dir.absolute()
    from tests.standins import lama, paddle

    lama.weights()
    paddle.models()
    return standins.MODELS_DIR


@contextmanager
def spillgate(
    models: Sequence[str], models_dir: Path | None = None, **more: Any
) -> Iterator[Server]:
    settings = {"models": list(models), "cache_dir": standins.CACHE, **more}
    flags = ["--models-dir", models_dir] if models_dir else []
    with tempfile.TemporaryDirectory() as folder, Server(folder, settings, flags) as server:
        yield server


def variants(stack: ExitStack, model: str, models_dir: Path) -> dict[str, Server]:
    """The default stack, and on a machine with a GPU, one with overflow off beside it."""
    servers = {"Spillgate": stack.enter_context(spillgate([model], models_dir))}
    if visible_gpus():
        alone = spillgate([model], models_dir, overflow={"enabled": False})
        servers["Spillgate on the GPU alone"] = stack.enter_context(alone)
    return servers


def poster(server: Endpoint, path: str, bodies: Sequence[bytes]) -> Callable[[int], None]:
    def post(index: int) -> None:
        reply = server.http(path, bodies[index % len(bodies)])
        if reply.status != 200:
            raise RuntimeError(f"{server.url}{path} answered {reply.status}: {reply.body[:300]!r}")

    return post
