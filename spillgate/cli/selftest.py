"""`spillgate selftest`"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from spillgate.cli import flags

if TYPE_CHECKING:
    from spillgate.cli.findings import Finding
    from spillgate.settings import Settings


def selftest(
    config: flags.Config = None,
    state_dir: flags.StateDir = None,
    models_dir: flags.ModelsDir = None,
    models: flags.Models = None,
) -> None:
    """Start a private server, and check each model's device, answers, speed and memory.

    With a GPU it also compares the card's results with the CPU's, a batch with single jobs, and a
    burst with and without overflow. The exit status is 1 if a check fails. Paste the output into
    a bug report.
    """
    from spillgate.cli.findings import Finding, conclude
    from spillgate.cli.private import end_on_signals
    from spillgate.cli.trials.stacks import try_models

    settings = flags.settings_from(
        config=config, state_dir=state_dir, models_dir=models_dir, models=models
    )
    flags.check_models_dir(settings)
    try:
        settings.state_dir.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        flags.fail(f"the state folder cannot be used: {error}", 2)
    end_on_signals()
    _print("machine", machine := _machine(settings))
    tried, notes = try_models(settings)
    if notes:
        tried["other notes"] = [Finding("warning", "start-up", note) for note in notes]
    for heading, findings in tried.items():
        _print(f"\n{heading}", findings)
    conclude(finding for findings in (machine, *tried.values()) for finding in findings)


def _machine(settings: "Settings") -> list["Finding"]:
    import platform
    import re
    from pathlib import Path

    from spillgate import __version__
    from spillgate.cli.checks import hardware
    from spillgate.cli.findings import Finding
    from spillgate.host.instance import Instance
    from spillgate.host.machine import Machine
    from spillgate.host.plan import running_stack

    machine = Machine.detect()
    versions = f"{__version__}, Python {platform.python_version()}, {platform.platform()}"
    found = [Finding("ok", "Spillgate", versions), *hardware(machine)]
    if processor := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
        found.insert(1, Finding("ok", "processor", processor[1]))
    if running_stack(Instance(settings.state_dir).plan):
        text = "it is running, and shares the cores and the card. Stop it for true figures."
        found.append(Finding("warning", "the server", text))
    return found


def _print(heading: str, findings: Iterable["Finding"]) -> None:
    """Lines that are never folded, so that they can be pasted."""
    from rich.text import Text

    from spillgate.cli.terminal import plain, stdout

    stdout.print(plain(heading, "bold"))
    for finding in findings:
        mark, text = finding.mark, " ".join(filter(None, [finding.text, finding.remedy]))
        mark.pad_right(6 - len(mark))
        line = Text.assemble("  ", mark, f"{finding.subject:14}", plain(text))
        stdout.print(line, soft_wrap=True)
