"""Run a job's files side by side, enough of them at once to keep the engines busy."""

import asyncio
import time
from collections import Counter
from typing import NoReturn

import typer
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from spillgate import Code, SpillgateError
from spillgate.cli import flags
from spillgate.cli.batch.job import Item, Job
from spillgate.cli.batch.server import open_server
from spillgate.cli.http import UNREACHABLE, Server
from spillgate.cli.private import end_on_signals
from spillgate.cli.terminal import counted, remark, stderr
from spillgate.settings import Settings

# Twice the engines' room: while one file is in an engine, another is sent, decoded or written.
FILES_PER_SLOT, SPARE_FILES, MOST_FILES = 2, 2, 64
# These are no file's fault, and every other would meet them too.
FATAL = (UNREACHABLE, Code.UNAUTHORIZED, Code.FORBIDDEN, Code.UNKNOWN_MODEL, Code.MODEL_UNAVAILABLE)
INTERRUPTED = 130


def run(job: Job, settings: Settings, url: str | None, key: str | None, again: bool) -> NoReturn:
    todo = [item for item in job.items if again or not job.is_finished(item)]
    outcomes, started, status = Counter[str](), time.monotonic(), 0
    end_on_signals()
    try:
        if not any(item.source.exists() for item in job.items):
            flags.fail(f"{job.items[0].source} does not exist", 2)
        if todo:
            _make_folders(todo)
            with open_server(job, settings, url, key) as server:
                asyncio.run(_work(job, todo, server, outcomes))
    except SpillgateError as error:
        remark(f"spillgate: {error.message}", "red")
        status = 1
    except KeyboardInterrupt:
        status = INTERRUPTED
    counts = {
        "already finished (--overwrite does them again)": len(job.items) - len(todo),
        "failed": outcomes["failed"],
        "left undone": len(todo) - outcomes.total(),
    }
    parts = [f"{counted(outcomes['done'], 'file')} done in {time.monotonic() - started:.1f} s"]
    parts += [f"{count} {label}" for label, count in counts.items() if count]
    if job.output or len(job.items) > 1:
        remark(", ".join(parts), "bold")
    raise typer.Exit(status or int(outcomes["failed"] > 0))


def _make_folders(todo: list[Item]) -> None:
    """Before any work, so that a bad --output costs none."""
    for folder in {item.target.parent for item in todo if item.target}:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            flags.fail(f"the folder {folder} cannot be made: {error.strerror}", 2)


async def _work(job: Job, todo: list[Item], server: Server, outcomes: Counter[str]) -> None:
    upcoming = iter(todo)
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%  {task.fields[ended]}/{task.total} files"),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=stderr,
        transient=True,
        redirect_stdout=stderr.is_terminal and typer.get_text_stream("stdout").isatty(),
        disable=not stderr.is_terminal,
    )

    async def do(item: Item) -> None:
        shown = 0.0

        def report(share: float) -> None:
            nonlocal shown
            progress.update(bar, advance=share - shown, ended=outcomes.total())
            shown = share

        try:
            await server.patiently(lambda: job.do(server, item, report))
            outcomes["done"] += 1
        except SpillgateError as error:
            if error.code in FATAL:
                raise
            failed(item, error.message)
        except BrokenPipeError:
            raise
        except OSError as error:
            other = error.filename and error.filename != str(item.source)
            failed(item, f"{error.filename}: {error.strerror}" if other else error.strerror)
        job.ended(item)
        report(1)

    def failed(item: Item, cause: str | None) -> None:
        outcomes["failed"] += 1
        remark(f"{item.source}: {cause}", "red")

    async def worker() -> None:
        for item in upcoming:
            await do(item)

    async with server:
        await server.get("")  # a wrong address is not worth waiting for
        model = await server.patiently(lambda: job.prepare(server))
        stats = await server.patiently(lambda: server.get("v1/stats"))
        capacity = stats["models"].get(model, {}).get("capacity", 0)
        at_once = min(capacity * FILES_PER_SLOT + SPARE_FILES, MOST_FILES, len(todo))
        bar = progress.add_task(model, total=len(todo), ended=0)
        with progress:
            workers = [asyncio.create_task(worker()) for _ in range(at_once)]
            try:
                await asyncio.gather(*workers)
            finally:
                for task in workers:
                    task.cancel()
                await asyncio.wait(workers)
