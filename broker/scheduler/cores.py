"""One budget of cores for every CPU engine."""

from broker.scheduler.model_queue import ModelQueue
from broker.scheduler.state import Engine


class Cores:
    def __init__(self, budget: int) -> None:
        self.budget = budget
        self.busy: dict[str, Engine] = {}  # in the order in which they began

    def allow(self, model_queue: ModelQueue, engine: Engine) -> bool:
        """May this engine take work now?

        A model whose primaries are all idle may go one over the budget. Otherwise a job of
        milliseconds could wait behind another model's job of a minute.
        """
        if not engine.on_cpu or engine.runs or len(self.busy) < self.budget:
            return True
        if engine.spec.tier == "primary":
            return not any(e.runs and e.on_cpu for e in model_queue.primaries)
        return model_queue.primary_gone and not model_queue.cores_held

    def shares(self) -> dict[str, int]:
        """Each busy engine has one thread. Those that can use more share the spare cores."""
        takers = [name for name, engine in self.busy.items() if engine.spec.threaded]
        if not takers:
            return {}
        each, rest = divmod(max(0, self.budget - len(self.busy)), len(takers))
        return {name: 1 + each + (place < rest) for place, name in enumerate(takers)}
