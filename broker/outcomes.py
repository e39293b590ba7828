"""How one model's jobs have ended, and how long they took."""

from dataclasses import dataclass, field

from broker.scheduler.events import Finish
from spillgate.protocol.histogram import Histogram


@dataclass
class Outcomes:
    errors: dict[str, int] = field(default_factory=dict)
    waiting_seconds: Histogram = field(default_factory=Histogram)
    running_seconds: Histogram = field(default_factory=Histogram)

    def count(self, finish: Finish) -> None:
        if finish.error:
            self.errors[finish.error.code] = self.errors.get(finish.error.code, 0) + 1
        else:
            self.waiting_seconds.observe(finish.waiting)
            self.running_seconds.observe(finish.running)
