"""The broker's stats as tables. Rates and means are since an earlier snapshot, or the start."""

from datetime import timedelta

from rich.console import Group
from rich.filesize import decimal
from rich.table import Column, Table
from rich.text import Text

from spillgate.cli.summary import notes
from spillgate.cli.terminal import counted, plain, state
from spillgate.protocol.stats import Durations, Stats

BAR = 12
OVERFLOW = "magenta"


def dashboard(now: Stats, then: Stats | None = None) -> Group:
    broker = now["broker"]
    seconds = max(broker["uptime"] - (then["broker"]["uptime"] if then else 0), 1e-3)
    granted = sum(engine["threads"] for engine in now["engines"] if engine["device"] == "cpu")
    headline = Text.assemble(
        ("Spillgate", "bold"),
        f"   up {timedelta(seconds=round(broker['uptime']))}",
        f"   {granted} of {counted(broker['cores'], 'core')} at work",
        f"   {decimal(now['shm']['bytes'])} in shared memory",
    )
    models, engines = _models(now, then, seconds), _engines(now, then, seconds)
    return Group(headline, Text(), models, Text(), engines, Text(), *notes(now))


def _table(words: list[str], numbers: list[str]) -> Table:
    columns = [Column(name, no_wrap=True) for name in words]
    columns += [Column(name, justify="right", no_wrap=True) for name in numbers]
    return Table(*columns, box=None, pad_edge=False, collapse_padding=True, header_style="bold")


def _models(now: Stats, then: Stats | None, seconds: float) -> Table:
    numbers = ["queued", "running", "jobs/s", "wait", "run", "done", "failed", "spilled"]
    table = _table(["model", "state"], numbers)
    for name, model in now["models"].items():
        before = then["models"].get(name) if then else None
        spilling = model["overflowed"] > (before["overflowed"] if before else 0)
        completed = model["completed"] - (before["completed"] if before else 0)
        table.add_row(
            plain(name),
            state(model["state"]),
            _count(model["queued"], "yellow"),
            _count(model["running"], "green"),
            f"{completed / seconds:.1f}",
            _mean(model["waiting_seconds"], before["waiting_seconds"] if before else None),
            _mean(model["running_seconds"], before["running_seconds"] if before else None),
            _count(model["completed"]),
            _count(model["failed"], "red"),
            _count(model["overflowed"], f"bold {OVERFLOW}" if spilling else ""),
        )
    return table


def _engines(now: Stats, then: Stats | None, seconds: float) -> Table:
    table = _table(["engine", "device", "state", "busy"], ["running", "threads", "done"])
    before = {engine["id"]: engine["busy_seconds"] for engine in (then["engines"] if then else ())}
    for engine in now["engines"]:
        share = min(max((engine["busy_seconds"] - before.get(engine["id"], 0)) / seconds, 0), 1)
        colour = OVERFLOW if engine["tier"] == "overflow" else "green"
        filled = round(share * BAR)
        table.add_row(
            plain(engine["id"]),
            plain(engine["device"]),
            Text("working", f"bold {colour}") if engine["running"] else state(engine["state"]),
            Text.assemble(("█" * filled, colour), ("·" * (BAR - filled), "dim"), f"{share:5.0%}"),
            _count(engine["running"], colour),
            _count(engine["threads"]),
            _count(engine["completed"]),
        )
    return table


def _count(number: int, style: str = "") -> Text:
    return Text(str(number), style if number else "dim")


def _mean(histogram: Durations, before: Durations | None) -> Text:
    before = before or {"counts": [], "sum": 0}
    if not (jobs := sum(histogram["counts"]) - sum(before["counts"])):
        return Text("-", "dim")
    mean = (histogram["sum"] - before["sum"]) / jobs
    return Text(f"{mean * 1000:.0f}ms" if mean < 1 else f"{mean:.1f}s")
