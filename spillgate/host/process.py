"""What every supervised process does first."""

import ctypes
import logging
import os
import signal
import sys

import structlog

_PR_SET_PDEATHSIG = 1


def die_with_parent() -> None:
    """Have the kernel send SIGTERM when the parent dies, even of SIGKILL."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def begin(name: str, log_level: str) -> None:
    """Log JSON lines to stderr, libraries' included, and never outlive supervisord."""
    if os.environ.get("SUPERVISOR_ENABLED"):
        die_with_parent()
    level = logging.getLevelNamesMapping()[log_level.upper()]

    def add_process(_: object, __: str, event: structlog.typing.EventDict) -> dict[str, object]:
        return {**event, "process": name}

    chain: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        add_process,
    ]
    render = structlog.processors.JSONRenderer(ensure_ascii=False)
    structlog.configure(
        processors=[*chain, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(processor=render, foreign_pre_chain=chain)
    )
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
