"""Why vLLM's core failed. Its exceptions say only "see above", so we read its log."""

import json
import os
import re
from pathlib import Path

from engines import cuda
from engines.model import Unavailable

_EXCEPTION = re.compile(r"^[\w.]*(?<!EngineDead)(?:Error|Exception): .+", re.MULTILINE)
# vLLM's own checks of its room, which fail before CUDA would.
_NO_ROOM = re.compile(
    r"Free memory on device|Available memory on node"
    r"|No available memory for the cache blocks|KV cache is needed"
)


class CoreLog:
    """Has every process of vLLM's copy its errors into one file, besides logging as usual."""

    def __init__(self) -> None:
        self._errors = _file_in_memory("vllm-errors")
        config = _file_in_memory("vllm-logging")
        handlers = {
            "all": {"class": "logging.StreamHandler", "formatter": "named"},
            "errors": {
                "class": "logging.FileHandler",
                "filename": str(self._errors),
                "level": "ERROR",
            },
        }
        level = os.environ.get("VLLM_LOGGING_LEVEL", "WARNING").upper()
        logger = {"handlers": list(handlers), "level": level, "propagate": False}
        settings = {
            "version": 1,
            "disable_existing_loggers": False,
            "formatters": {"named": {"format": "vllm %(levelname)s: %(message)s"}},
            "handlers": handlers,
            "loggers": {"vllm": logger},
        }
        config.write_text(json.dumps(settings))
        self.config_path = str(config)

    def cause(self) -> str | None:
        """The first exception logged, which those after it only pass on."""
        return next((line[:1000] for line in self._exceptions()), None)

    def out_of_memory(self) -> bool:
        return cuda.out_of_memory(RuntimeError("\n".join(self._exceptions())))

    def failure_to_start(self, error: BaseException) -> Unavailable:
        cause = " ".join((self.cause() or f"{type(error).__name__}: {error}").split())[:1000]
        if self.out_of_memory() or cuda.out_of_memory(error) or _NO_ROOM.search(cause):
            return Unavailable(
                f"vLLM ran out of memory as it started ({cause})",  # words that `cuda` knows
                "Free the card of other programs, or lower `max_model_len`. If the card has "
                "room, raise `fixed_memory_mb`, and `gpu_memory_utilization` if you set it.",
            )
        remedy = "See the log, and check the pool's options."
        if "NVMLError" in cause and os.environ.get("CUDA_VISIBLE_DEVICES", "").startswith("MIG-"):
            remedy = (
                "vLLM takes a MIG slice's number for a card's. Name the card's first slice in "
                "CUDA_VISIBLE_DEVICES."
            )
        return Unavailable(f"vLLM could not start ({cause})", remedy)

    def _exceptions(self) -> list[str]:
        return _EXCEPTION.findall(self._errors.read_text(errors="replace"))


def _file_in_memory(name: str) -> Path:
    """A file that children can open by name, and that not even SIGKILL leaves behind."""
    return Path(f"/proc/{os.getpid()}/fd/{os.memfd_create(name)}")
