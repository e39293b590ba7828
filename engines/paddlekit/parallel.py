"""Spread a job's steps over the threads that it is granted at each moment."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from engines.model import Job

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def side_by_side(
    job: Job, step: Callable[[Item], Outcome], items: Iterable[Item], most: int = 256
) -> list[Outcome]:
    """`step` of each item, in order, with at most `job.threads` and `most` running at once.

    The grant and the cancel flag are read again before each step, and no step outlives the call.
    """
    futures: list[Future[Outcome]] = []
    running: set[Future[Outcome]] = set()
    with ThreadPoolExecutor(most, "lane") as lanes:  # it starts a thread only when none is idle
        for item in items:
            while len(running) >= max(1, min(job.threads, most)):
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for future in done:
                    future.result()
            job.check()
            futures.append(lanes.submit(step, item))
            running.add(futures[-1])
    return [future.result() for future in futures]
