"""Following the launcher's plan from another process, through the launcher's death too."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from spillgate.host import supervision
from spillgate.host.plan import Plan, is_alive, this_stack


class PlanFile:
    """This stack's plan, read again only when the launcher has changed it.

    `unplanned` gives what stands for it if the launcher ends without writing one.
    """

    def __init__(self, path: Path, unplanned: Callable[[], Plan] | None = None) -> None:
        self._path = path
        self._stack = this_stack()
        self._version: tuple[int, int] | None = None
        self._plan: Plan | None = None
        self._unplanned = unplanned
        if unplanned:
            self._ended = supervision.ending_of("launcher", unless=lambda: bool(self._plan))

    def current(self) -> Plan | None:
        plan = self._plan
        # Asked first, since a launcher that ends well writes its last plan before it goes.
        if plan:
            orphaned = plan.unfinished and plan.launcher and not is_alive(plan.launcher)
        else:
            orphaned = self._unplanned and self._ended.is_set()
        self._read()
        if (
            orphaned
            and self._plan is plan
            and (last := plan or (self._unplanned and self._unplanned()))
        ):
            self._plan = last.abandoned()
        return self._plan

    def _read(self) -> None:
        with suppress(OSError, msgspec.DecodeError):  # not written yet, or another release's
            status = self._path.stat()
            if (version := (status.st_size, status.st_mtime_ns)) != self._version:
                self._version = version
                if (plan := Plan.read(self._path)).stack == self._stack:
                    self._plan = plan
