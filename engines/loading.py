"""Bringing a model up: fetch, load, warm up, and remember a crash on the way."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engines.model import Job, Model, Unavailable
from spillgate.wire import cost_of

MOST_CRASHES = 3


@dataclass(frozen=True)
class Loaded:
    seconds: float
    warm_up: tuple[float, float]  # its cost, and its seconds on one thread


def load(model: Model, crash_note: Path) -> Loaded:
    """Raises if the model cannot serve.

    A process that dies in native code, or of the kernel's OOM killer, reports nothing. So each
    attempt leaves a mark in `crash_note`, which only an orderly end removes.
    """
    crashes = crash_note.stat().st_size if crash_note.exists() else 0
    try:
        if crashes >= MOST_CRASHES:
            raise Unavailable(
                f"its process died {crashes} times in a row while loading, or hung",
                "See the log, and check that the machine has the memory for it.",
            )
        with suppress(OSError):  # a full disk is no reason not to serve
            crash_note.parent.mkdir(exist_ok=True)
            crash_note.write_bytes(b"x" * (crashes + 1))
        started = time.monotonic()
        model.fetch()
        model.load()
        _time_example(model)  # the first run pays for compiling and allocating
        model.known_answer()
        warm_up = _time_example(model)
        return Loaded(time.monotonic() - started, warm_up)
    finally:
        crash_note.unlink(missing_ok=True)


def _time_example(model: Model) -> tuple[float, float]:
    job = Job(model.example(), model.Params())
    started = time.monotonic()
    (outcome,) = model.run_batch([job])
    if isinstance(outcome, Exception):
        raise outcome
    return cost_of([array.shape for array in job.tensors.values()]), time.monotonic() - started
