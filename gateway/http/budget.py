"""A bound on the memory of the requests in hand.

The broker bounds its queue, but it sees only crops. The bodies and the whole pictures wait here.
"""

import threading

from spillgate.errors import Code, SpillgateError


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.lock = threading.Lock()  # a picture's size is known only on a codec's thread


class MemoryReservation:
    """One request's part of the budget. A task's is not `refusable`: it has been accepted."""

    def __init__(self, budget: Budget, refusable: bool = True) -> None:
        self._refusable = refusable
        self._budget = budget
        self._held = 0
        self._released = False

    def take(self, nbytes: int) -> None:
        """Reserve memory before allocating it. A request that is alone is never refused."""
        budget = self._budget
        with budget.lock:
            if self._released:
                raise SpillgateError(Code.CANCELLED, "the caller has left")
            if self._refusable and budget.used + nbytes > budget.limit and budget.used > self._held:
                raise SpillgateError(
                    Code.OVERLOADED,
                    f"the requests in hand fill the limit of {budget.limit / 2**20:g} MB "
                    "(scheduler.max_queued_mb)",
                    retry_after=2,
                )
            budget.used += nbytes
            self._held += nbytes

    def release(self) -> None:
        with self._budget.lock:
            self._budget.used -= self._held
            self._held, self._released = 0, True
