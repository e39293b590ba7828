"""One batch, from the wire to the model and back. Every item gets an outcome of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import structlog
from pydantic import ValidationError

from engines import cuda, loading
from engines.model import Job, Model, check_any
from shm import Store
from spillgate.errors import Code, SpillgateError
from spillgate.protocol import tensors, wire
from spillgate.protocol.tensors import Frame
from spillgate.result import Result
from spillgate.signature import check_inputs
from spillgate.validation import invalid

log = structlog.get_logger()

# The broker encodes an outcome again, with the client's job id, the engine's name and two times.
MAX_OUTCOME_BYTES = wire.MAX_HEADER_BYTES - 4096
# How deep a decoder can go depends on its Python and its stack, so decoding here proves too little.
MAX_DATA_DEPTH = 512
_CONTAINERS = frozenset({dict, list, tuple})


class BrokenDevice(BaseException):
    """Only a new process can use the card again. No job is to be failed for it."""


@dataclass(eq=False)
class Item:
    work: wire.Work
    frames: Sequence[Frame]
    job: Job


@dataclass
class Outcome:
    run: int
    parts: Sequence[Frame]  # a whole message, ready to send
    segments: Sequence[wire.Tensor] = ()


class BatchRunner:
    def __init__(
        self,
        model: Model,
        store: Store | None,
        report: Callable[[Outcome], None],
        on_failed_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self._model = model
        self._store = store
        self._report = report
        self._on_failed_batch = on_failed_batch

    def run(self, items: Sequence[Item]) -> None:
        valid = []
        for item in items:
            try:
                self._prepare(item)
                valid.append(item)
            except Exception as error:
                self._fail(item, error)
        if valid:
            self._run(valid)

    def _prepare(self, item: Item) -> None:
        model, job = self._model, item.job
        job.check()
        if model.inputs is not None:
            check_inputs(model.setup.name, model.inputs, item.work.tensors)
        try:
            job.params = model.Params.model_validate(item.work.params)
            job.tensors = tensors.unpack(item.work.tensors, item.frames, self._store)
        except ValidationError as error:
            raise invalid(error) from None
        except FileNotFoundError:
            raise SpillgateError(Code.CANCELLED, "the job's input is gone") from None

    def _run(self, items: Sequence[Item]) -> None:
        jobs = [item.job for item in items]
        outcomes: Sequence[Result | Exception] | None = None
        try:
            check_any(jobs)
            outcomes = [o for _, o in zip(jobs, self._model.run_batch(jobs), strict=True)]
        except Exception as error:
            if len(items) == 1:
                outcomes = [error]
            elif self._model.setup.on_gpu and cuda.context_is_dead(error):
                raise BrokenDevice from error
            elif not (isinstance(error, SpillgateError) or cuda.out_of_memory(error)):
                log.warning("a batch failed, and is halved", error=repr(error)[:500])
                self._on_failed_batch()
        if outcomes is None:  # outside the handler, whose traceback would pin the GPU's memory
            self._run(items[: len(items) // 2])
            self._run(items[len(items) // 2 :])
            return
        for item, outcome in zip(items, outcomes, strict=True):
            try:
                if isinstance(outcome, Exception):
                    raise self._diagnosed(item, outcome)
                item.job.check()
                self._deliver(item.work, outcome)
            except Exception as error:
                self._fail(item, error)

    def _diagnosed(self, item: Item, error: Exception) -> Exception:
        """What the model's error means for its caller, and for this engine."""
        on_gpu, dead = self._model.setup.on_gpu, cuda.context_is_dead(error)
        if on_gpu and dead:
            raise BrokenDevice from error
        if on_gpu and cuda.out_of_memory(error):
            log.warning("a job did not fit on the GPU", request_id=item.work.request_id)
            if not isinstance(error, SpillgateError):
                return SpillgateError(Code.GPU_OUT_OF_MEMORY, "the GPU ran out of memory")
        elif (on_gpu or dead) and not isinstance(error, SpillgateError):
            # A library often hides a dead context behind a status of its own.
            try:
                loading.run_example(self._model)
            except Exception as again:
                if not cuda.out_of_memory(again):
                    raise BrokenDevice from again
        return error

    def _deliver(self, work: wire.Work, result: Result) -> None:
        try:
            arrays = tensors.sendable(result.tensors)
        except SpillgateError as error:
            raise TypeError(f"the model's result {error.message}") from None
        packed, frames = tensors.pack(arrays, self._store, work.results)
        try:
            header = _header(wire.Done(work.job, packed, result.data))
        except Exception:
            tensors.unlink(packed.values(), self._store)
            raise
        log.debug("a job ended", request_id=work.request_id, code=None)
        self._report(Outcome(work.job, [header, *frames], list(packed.values())))

    def _fail(self, item: Item, error: Exception) -> None:
        work = item.work
        if isinstance(error, SpillgateError):
            try:
                header = _header(wire.Failed.of(work.job, error))
            except Exception as unfit:  # a model may put anything in an error of its own
                self._fail(item, unfit)
                return
        else:
            log.error("a job failed", request_id=work.request_id, exc_info=error)
            text = f"{self._model.setup.name} failed: {type(error).__name__}: {error}"
            error = SpillgateError(Code.INTERNAL_SERVER_ERROR, text[:2000])
            header = wire.encode(wire.Failed.of(work.job, error))
        log.debug("a job ended", request_id=work.request_id, code=error.code)
        self._report(Outcome(work.job, [header]))


def _header(outcome: wire.Done | wire.Failed) -> bytes:
    """Raises unless the broker can read it and pass it on. Otherwise its run might never end."""
    what = "the model's result" if isinstance(outcome, wire.Done) else "the model's error"
    too_deep = f"{what} is nested too deeply; the limit is {MAX_DATA_DEPTH} levels"
    try:
        header = wire.encode(outcome)
    except RecursionError:
        raise ValueError(too_deep) from None
    if len(header) > MAX_OUTCOME_BYTES:
        raise ValueError(
            f"{what} has {len(header)} bytes besides its tensors; the limit is {MAX_OUTCOME_BYTES}"
        )
    try:
        decoded = wire.from_engine.decode(header)
    except RecursionError:
        raise ValueError(too_deep) from None
    except Exception as error:
        raise ValueError(f"{what} does not fit the protocol: {error}") from None
    if isinstance(decoded, wire.Done) and _depth(decoded.data) > MAX_DATA_DEPTH:
        raise ValueError(too_deep)
    return header


def _depth(data: dict[str, Any]) -> int:
    depth = 0
    level: list[Any] = [data]
    while level:
        inside = ((*c, *c.values()) if type(c) is dict else c for c in level)
        level = [v for values in inside for v in values if type(v) in _CONTAINERS]
        depth += 1
    return depth
