"""The private stacks on which the checks run."""

from typing import Any

from spillgate import Client
from spillgate.cli.findings import Finding
from spillgate.cli.private import private_stack, private_tree
from spillgate.cli.terminal import stderr
from spillgate.cli.trials.model import ModelTrial
from spillgate.host.plan import Plan
from spillgate.settings import Settings


def try_models(settings: Settings) -> tuple[dict[str, list[Finding]], list[str]]:
    """Each model's findings, and the launcher's notes."""
    tree = private_tree(settings, settings.models)
    for model in settings.enabled:  # so that a short burst is worth loading them for
        tree["pools"].setdefault(model, {}).setdefault("overflow", {})["load_seconds"] = 0
    with private_stack(tree, settings.state_dir) as stack:
        plan = Plan.read(stack.instance.plan)
        trials = [ModelTrial(model, pool) for model, pool in plan.models.items()]
        with Client(state_dir=stack.instance.state) as client:
            for trial in trials:
                overflow = settings.pool(trial.name).overflow
                with stderr.status(f"trying {trial.name}"):
                    trial.as_configured(client, not (overflow.class_path or overflow.options))
    if again := [t for t in trials if t.needs_second_stack]:
        with (
            private_stack(_with_twins(settings, again), settings.state_dir) as stack,
            Client(state_dir=stack.instance.state) as client,
        ):
            for trial in again:
                with stderr.status(f"comparing {trial.name} with the CPU"):
                    trial.without_overflow(client, _twin(trial))
    return {trial.name: trial.findings for trial in trials}, plan.notes


def _twin(trial: ModelTrial) -> str:
    return f"{trial.name}-on-cpu"[-64:]


def _with_twins(settings: Settings, trials: list[ModelTrial]) -> dict[str, Any]:
    """The same set-ups on the same cards, with no overflow, and each once more on a CPU."""
    tree = private_tree(settings, [trial.name for trial in trials])
    tree["overflow"]["enabled"] = False
    for trial in trials:
        engine, overflow = trial.engine, settings.pool(trial.name).overflow
        cards = sorted({each.gpu.index for each in trial.pool.engines if each.gpu})
        tree["pools"].setdefault(trial.name, {}).update(options=_given(engine.options), gpus=cards)
        if trial.about.needs_gpu:
            continue
        tree["models"].append(_twin(trial))
        tree["pools"][_twin(trial)] = {
            "class": engine.class_path,
            "python": str((not overflow.class_path and overflow.python) or engine.python),
            "device": "cpu",
            "engines": 1,
            "options": _given(trial.about.overflow_options),
        }
    return tree


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """TOML has no None: a key that is left out stands for it."""
    return {k: _given(v) if isinstance(v, dict) else v for k, v in options.items() if v is not None}
