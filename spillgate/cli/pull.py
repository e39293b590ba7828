"""`spillgate pull`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from spillgate.cli import flags

if TYPE_CHECKING:
    from spillgate.host.plan import EnginePlan, ModelPlan
    from spillgate.settings import Settings

T = TypeVar("T")


def pull(
    models: Annotated[
        list[str] | None, typer.Argument(help="Such as: lama ocr", show_default="all")
    ] = None,
    config: flags.Config = None,
    models_dir: flags.ModelsDir = None,
    to: Annotated[
        Path | None,
        typer.Option(help="Also copy them to this folder, for --models-dir on another machine."),
    ] = None,
    for_gpu: Annotated[
        bool, typer.Option("--for-gpu", help="That machine has a GPU, though this one has none.")
    ] = False,
) -> None:
    """Fetch the models' weights ahead of time, for the devices that they will run on."""
    from spillgate.cli.terminal import plain, stdout
    from spillgate.host.machine import Machine
    from spillgate.launch.pools import template
    from spillgate.launch.survey import survey

    if for_gpu and not to:
        flags.fail("--for-gpu is for a folder that goes elsewhere; name one with --to", 2)
    named = {"models": ",".join(models)} if models else {}
    settings = flags.settings_from(config=config, models_dir=models_dir, **named)
    flags.check_models_dir(settings)
    machine = Machine.detect()
    if to:
        try:
            to.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            flags.fail(f"the folder {to} cannot be made: {error.strerror}", 2)
        outcomes = (
            (name, *_copy(_engines(settings, template(settings, machine, name), for_gpu), to))
            for name in settings.enabled
        )
    else:
        outcomes = ((name, *_fetch(pool)) for name, pool in survey(settings, machine).items())
    failed = False
    for name, well, text in outcomes:
        stdout.print(plain(f"{name}: {text}", "green" if well else "red"), soft_wrap=True)
        failed |= not well
    raise typer.Exit(int(failed))


def _fetch(pool: "ModelPlan") -> tuple[bool, str]:
    from spillgate.launch import probe

    problems = (_with_progress(probe.fetch, engine) for engine in pool.one_of_each_tier)
    problem = pool.problem or next(filter(None, problems), None)
    return not problem, problem or "ready"


def _engines(settings: "Settings", primary: "EnginePlan", for_gpu: bool) -> list["EnginePlan"]:
    """A model answers for overflow engines that are like itself, and not for any others."""
    from msgspec.structs import replace

    from spillgate.launch.pools import overflow_of

    pool = settings.pool(primary.model)
    engines = [replace(primary, device="cuda:0") if for_gpu and pool.device != "cpu" else primary]
    if settings.overflow.enabled and (pool.overflow.class_path or pool.overflow.options):
        engines.append(overflow_of(primary, pool, pool.options))
    return engines


def _copy(engines: list["EnginePlan"], folder: Path) -> tuple[bool, str]:
    from rich.filesize import decimal

    from spillgate.cli.copying import copy_all
    from spillgate.cli.terminal import stderr
    from spillgate.launch import probe

    answers = [_with_progress(probe.weights, engine) for engine in engines]
    if problem := next(filter(None, (answer.problem for answer in answers)), None):
        return False, problem
    files = {name: path for answer in answers for name, path in (answer.files or {}).items()}
    try:
        with stderr.status(f"copying {engines[0].model}"):
            size = copy_all(files, folder)
    except OSError as error:
        return False, f"its weights could not be copied to {folder}: {error}"
    names = ", ".join(sorted({Path(name).parts[0] for name in files}))
    told = [f"{decimal(size)} in {names}"] * bool(names)
    if any(answer.files is None for answer in answers):
        told.append("it does not list its weights, so copy any of your own by hand")
    return True, "; ".join(told) or "it has no weights"


def _with_progress(ask: Callable[["EnginePlan", int], T], engine: "EnginePlan") -> T:
    import os
    import threading
    from collections import deque

    from spillgate.cli.logs import follow_downloads
    from spillgate.cli.terminal import plain, stderr

    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as log, stderr.status(f"fetching {engine.model}") as status:
        follower = threading.Thread(
            target=follow_downloads,
            args=[log, lambda text: status.update(plain(text)), deque(maxlen=0)],
            daemon=True,
        )
        follower.start()
        try:
            return ask(engine, writing)
        finally:
            os.close(writing)
            follower.join()
