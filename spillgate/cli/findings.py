"""The outcome of one check by `doctor` or `selftest`."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, NoReturn

import typer
from rich.text import Text

from spillgate.cli.terminal import counted, stdout
from spillgate.host.machine import Gpu

Grade = Literal["ok", "warning", "failure"]

_MARKS = {"ok": ("ok", "green"), "warning": ("warn", "yellow"), "failure": ("FAIL", "bold red")}


class Finding(NamedTuple):
    grade: Grade
    subject: str
    text: str
    remedy: str | None = None

    @property
    def mark(self) -> Text:
        return Text(*_MARKS[self.grade])


def of_card(gpu: Gpu) -> Finding:
    facts = [
        gpu.name,
        gpu.capability and "compute capability {}.{}".format(*gpu.capability),
        gpu.driver and f"driver {gpu.driver}",
        f"{gpu.free_mb / 1024:.1f} of {gpu.total_mb / 1024:.1f} GB free",
    ]
    text = ", ".join(str(fact) for fact in facts if fact)
    if gpu.free_mb or gpu.total_mb:
        return Finding("ok", f"GPU {gpu.index}", text)
    remedy = 'Its memory cannot be read, so only a pool with device = "cuda" goes on it.'
    return Finding("warning", f"GPU {gpu.index}", text, remedy)


def conclude(findings: Iterable[Finding]) -> NoReturn:
    grades = [finding.grade for finding in findings]
    failures, warnings = grades.count("failure"), grades.count("warning")
    stdout.print(f"\n{counted(failures, 'failure')}, {counted(warnings, 'warning')}")
    raise typer.Exit(int(failures > 0))
