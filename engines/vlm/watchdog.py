"""What the engine does when vLLM's core dies, which nothing short of a restart mends.

As a rule the process exits at once and answers nothing, so supervisord restarts it and the
broker runs its jobs again, each alone. There are two exceptions, in which the cause is known
and another try would only repeat it: a warm-up, and a lone job that exhausted the GPU.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

import structlog

from engines.model import Job
from engines.vlm.corelog import CoreLog
from spillgate.errors import Code, SpillgateError

log = structlog.get_logger()

POLL_SECONDS = 0.2


class Watchdog:
    def __init__(self, is_dead: Callable[[], bool], core_log: CoreLog) -> None:
        self._is_dead = is_dead
        self._core_log = core_log
        self._lock = threading.Lock()
        self._jobs: set[Job] = set()
        self._leaving = threading.Event()  # the engine is already on its way out
        threading.Thread(target=self._watch_while_idle, name="watchdog", daemon=True).start()

    @contextmanager
    def attending(self, job: Job, warming_up: bool = False) -> Iterator[None]:
        """Let a job's error through only if the core outlived it."""
        with self._lock:
            if self._is_dead():  # before this job came, so it is not to blame
                self._exit()
            self._jobs.add(job)
        try:
            yield
        except Exception as error:
            if not self._is_dead():
                raise
            with self._lock:
                raise self._verdict(error, warming_up) from error
        finally:
            with self._lock:
                self._jobs.remove(job)

    def stand_down(self) -> None:
        self._leaving.set()

    def _verdict(self, error: Exception, warming_up: bool) -> Exception:
        if warming_up:
            self.stand_down()
            return self._core_log.failure_to_start(error)
        if len(self._jobs) > 1 or not self._core_log.out_of_memory():
            self._exit()
        self.stand_down()
        os.kill(os.getpid(), signal.SIGTERM)  # the engine sends this answer, and then stops
        return SpillgateError(Code.GPU_OUT_OF_MEMORY, "the GPU ran out of memory")

    def _watch_while_idle(self) -> None:
        while not self._leaving.wait(POLL_SECONDS):
            with self._lock:
                if not self._jobs and self._is_dead() and not self._leaving.is_set():
                    self._exit()

    def _exit(self) -> NoReturn:
        log.error("vLLM's core has died", cause=self._core_log.cause(), jobs=len(self._jobs))
        os._exit(1)
