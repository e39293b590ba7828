"""Ask a model about itself, in its pool's own interpreter. No question waits for ever."""

import subprocess
import time
from contextlib import suppress

import msgspec
import psutil

from spillgate.host.plan import Description, EnginePlan

NOT_DOWNLOADED = "its weights are not downloaded yet"
LOOK_SECONDS = 1


def describe(engine: EnginePlan) -> Description:
    return _ask("describe", engine)


def fetch(engine: EnginePlan, stderr: int | None = None) -> str | None:
    """Get the model's weights. Returns the cause and the remedy if they cannot be had."""
    return _ask("fetch", engine, stderr, downloads=True).problem


def check(engine: EnginePlan) -> str | None:
    """As `fetch`, except that it answers `NOT_DOWNLOADED` where that would use the network."""
    return _ask("check", engine, subprocess.DEVNULL).problem


def weights(engine: EnginePlan, stderr: int | None = None) -> Description:
    """Get the weights for another machine, and list them in `files`."""
    return _ask("weights", engine, stderr, downloads=True)


def example(engine: EnginePlan) -> Description:
    return _ask("example", engine, subprocess.DEVNULL)


def _ask(
    command: str, engine: EnginePlan, stderr: int | None = None, downloads: bool = False
) -> Description:
    words = [engine.python, "-P", "-m", "engines", command]
    try:
        with subprocess.Popen(
            words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr
        ) as child:
            try:
                answer = _wait(child, engine, downloads)
            finally:
                for process in _family(child):
                    with suppress(psutil.Error):
                        process.kill()
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        return msgspec.json.decode(answer, type=Description)
    except TimeoutError as error:
        return Description(str(error))
    except (OSError, subprocess.CalledProcessError, msgspec.DecodeError) as error:
        return Description(
            f"`{engine.python} -m engines {command}` failed ({error}). See the log, and check "
            "that this interpreter has Spillgate installed."
        )


def _wait(child: "subprocess.Popen[bytes]", engine: EnginePlan, downloads: bool) -> bytes:
    """A download may take any time while it moves. An import may not, and must keep working."""
    question: bytes | None = msgspec.json.encode(engine)
    started = moved = time.monotonic()
    longest, done = min(2 * engine.import_seconds, engine.stuck_loading_seconds), None
    while True:
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(question, LOOK_SECONDS)[0]
        question, now = None, time.monotonic()
        if done != (done := _progress(child, downloads)):
            moved = now
        if downloads and now - moved > engine.stuck_loading_seconds:
            raise TimeoutError(
                f"fetching its weights has stood still for {now - moved:.0f} s "
                "(scheduler.stuck_loading_seconds). Check the network."
            )
        if not downloads and (now - moved > engine.import_seconds or now - started > longest):
            raise TimeoutError(
                f"{engine.class_path} gave no answer in {now - started:.0f} s. Its import or its "
                "constructor hangs, or is slow: leave heavy work to `load`, or raise "
                "scheduler.import_seconds."
            )


def _progress(child: "subprocess.Popen[bytes]", downloads: bool) -> object:
    """The bytes moved; and for an import, the tenths of a second computed."""
    moved = seconds = 0.0
    for process in _family(child):
        with suppress(psutil.Error, AttributeError):  # a kernel may keep no count of I/O
            seconds += sum(process.cpu_times()[:2])
            io = process.io_counters()
            moved += io.read_chars + io.write_chars + io.read_bytes
    return moved, round(seconds, -1 if downloads else 1)


def _family(child: "subprocess.Popen[bytes]") -> list[psutil.Process]:
    with suppress(psutil.Error):
        if child.poll() is None:  # until it is reaped, its pid is nobody else's
            parent = psutil.Process(child.pid)
            return [parent, *parent.children(recursive=True)]
    return []
