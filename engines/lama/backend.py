"""What the tuned kernels and torch have in common."""

from collections.abc import Sequence
from typing import Protocol

from engines.model import Job
from spillgate.result import Array


class NotFinite(ArithmeticError):
    def __init__(self) -> None:
        super().__init__("the fill is not finite")


class Backend(Protocol):
    name: str  # as users are told it
    device: str  # where its weights are

    def fill(self, jobs: Sequence[Job], strict: bool = False) -> list[Array]:
        """Inpaint images of one size, none of whose masks is empty.

        The cast to uint8 hides a NaN. With `strict`, one raises `NotFinite`.
        """
