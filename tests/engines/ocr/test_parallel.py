import threading

import pytest

from engines.model import Job
from engines.paddlekit.parallel import side_by_side
from spillgate.errors import SpillgateError


def test_a_grant_that_grows_is_used():
    job, together = Job({}, threads=1), threading.Barrier(3, timeout=10)

    def step(n):
        if n == 0:
            job.threads = 3
        else:
            together.wait()
        return n

    assert side_by_side(job, step, range(7)) == list(range(7))


def test_a_grant_that_shrinks_is_kept():
    job, events = Job({}, threads=3), []
    together = threading.Barrier(3, action=lambda: setattr(job, "threads", 1), timeout=10)

    def step(n):
        if n < 3:
            together.wait()
        events.append(n)
        threading.Event().wait(0.002)  # room for a step that starts too early to show itself
        events.append(n)

    side_by_side(job, step, range(9))
    assert events[6:] == [n for n in range(3, 9) for _ in range(2)]


def test_no_step_starts_after_a_cancel():
    job, done = Job({}), []

    def step(n):
        done.append(n)
        job.cancelled = n == 2

    with pytest.raises(SpillgateError, match="cancelled"):
        side_by_side(job, step, range(9))
    assert done == [0, 1, 2]


def test_a_failed_step_fails_the_job():
    with pytest.raises(ZeroDivisionError):
        side_by_side(Job({}, threads=2), lambda n: 1 / n, [2, 1, 0, 3])
