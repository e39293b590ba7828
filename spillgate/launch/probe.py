"""Ask a model about itself, in its pool's own interpreter."""

import subprocess

import msgspec

from spillgate.host.plan import Description, EnginePlan

NOT_DOWNLOADED = "its weights are not downloaded yet"


def describe(engine: EnginePlan) -> Description:
    return _ask("describe", engine)


def fetch(engine: EnginePlan, stderr: int | None = None) -> str | None:
    """Get the model's weights. Returns the cause and the remedy if they cannot be had."""
    return _ask("fetch", engine, stderr).problem


def check(engine: EnginePlan) -> str | None:
    """As `fetch`, except that it answers `NOT_DOWNLOADED` where that would use the network."""
    return _ask("check", engine, subprocess.DEVNULL).problem


def weights(engine: EnginePlan, stderr: int | None = None) -> Description:
    """Get the weights for another machine, and list them in `files`."""
    return _ask("weights", engine, stderr)


def example(engine: EnginePlan) -> Description:
    return _ask("example", engine, subprocess.DEVNULL)


def _ask(command: str, engine: EnginePlan, stderr: int | None = None) -> Description:
    try:
        answer = subprocess.run(
            [engine.python, "-P", "-m", "engines", command],
            input=msgspec.json.encode(engine),
            stdout=subprocess.PIPE,
            stderr=stderr,
            check=True,
        )
        return msgspec.json.decode(answer.stdout, type=Description)
    except (OSError, subprocess.CalledProcessError, msgspec.DecodeError) as error:
        return Description(
            f"`{engine.python} -m engines {command}` failed ({error}). See the log, and check "
            "that this interpreter has Spillgate installed."
        )
