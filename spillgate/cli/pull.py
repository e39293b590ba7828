"""`spillgate pull`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from spillgate.cli import flags

if TYPE_CHECKING:
    from spillgate.host.plan import EnginePlan, ModelPlan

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
    from msgspec.structs import replace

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
        engines = {name: template(settings, machine, name) for name in settings.enabled}
        for name, engine in engines.items():
            if for_gpu and settings.pool(name).device != "cpu":
                engines[name] = replace(engine, device="cuda:0")
        outcomes = ((name, *_copy(engine, to)) for name, engine in engines.items())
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


def _copy(engine: "EnginePlan", folder: Path) -> tuple[bool, str]:
    from rich.filesize import decimal

    from spillgate.cli.copying import copy_all
    from spillgate.cli.terminal import stderr
    from spillgate.launch import probe

    answer = _with_progress(probe.weights, engine)
    if answer.problem:
        return False, answer.problem
    if answer.files is None:
        return True, "it does not say where its weights are, so copy any that it has by hand"
    try:
        with stderr.status(f"copying {engine.model}"):
            size = copy_all(answer.files, folder)
    except OSError as error:
        return False, f"its weights could not be copied to {folder}: {error}"
    names = ", ".join(sorted({Path(name).parts[0] for name in answer.files}))
    return True, f"{decimal(size)} in {names}" if names else "it has no weights"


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
