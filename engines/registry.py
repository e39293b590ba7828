"""From an engine's plan to an instance of its model, not yet loaded."""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

from pydantic import ValidationError

from engines.model import Model, Setup, Unavailable
from spillgate.host.plan import EnginePlan
from spillgate.validation import explain


def claim_device(plan: EnginePlan) -> None:
    """Show the runtimes this engine's card alone, or none. Call it before any is imported."""
    os.environ["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # as nvidia-smi counts
    index = plan.device.partition(":")[2]
    os.environ["CUDA_VISIBLE_DEVICES"] = index and ((plan.gpu and plan.gpu.mig) or index)


def build(plan: EnginePlan, installed: bool = True) -> Model:
    """Unless `installed` is false, the model's runtime must be."""
    cls = find(plan)
    for module in cls.requires if installed else ():
        if importlib.util.find_spec(module) is None:
            what = f"'.[{cls.extra}]'` in Spillgate's folder" if cls.extra else f"{module}`"
            raise Unavailable(
                f"{module} is not installed", f"Run `{sys.executable} -m pip install {what}."
            )
    setup = Setup(
        name=plan.model,
        device="cpu" if plan.device == "cpu" else "cuda:0",
        cores=plan.cores,
        options=plan.options,
        models_dir=Path(plan.models_dir) if plan.models_dir else None,
        cache_dir=Path(plan.cache_dir),
        gpu=None if plan.device == "cpu" else plan.gpu,
        gpu_claim_mb=plan.gpu_claim_mb,
        concurrency=plan.concurrency,
    )
    try:
        return cls(setup)
    except ValidationError as error:
        raise Unavailable(
            f"bad options: {explain(error)}", f"Correct [pools.{plan.model}.options]."
        ) from None


def problem_of(error: BaseException) -> str:
    """Why a model cannot load, as its users are told."""
    if isinstance(error, Unavailable):
        return str(error)
    return f"{type(error).__name__}: {error}. The log has the traceback."


def find(plan: EnginePlan) -> type[Model]:
    """`package.module:Class`, or `path/to/file.py:Class`."""
    module, _, name = plan.class_path.rpartition(":")
    if module.endswith(".py"):
        sys.path.append(str(Path(module).absolute().parent))
        module = Path(module).stem
    remedy = f"Check `class` in [pools.{plan.model}]."
    try:
        cls = getattr(importlib.import_module(module), name, None)
    except ImportError as error:
        raise Unavailable(f"{plan.class_path} cannot be imported ({error})", remedy) from error
    if not (isinstance(cls, type) and issubclass(cls, Model)):
        raise Unavailable(f"{plan.class_path} is not a subclass of engines.model.Model", remedy)
    return cls
