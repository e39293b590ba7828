"""Where the local server listens. Its flags may have said what the settings do not."""

import os
from contextlib import suppress
from pathlib import Path

from spillgate.host.instance import Instance
from spillgate.settings import Settings


def note_address(settings: Settings) -> None:
    """For the other commands. The note goes with the stack's folder when it stops."""
    _note(settings).write_text(settings.server.url)


def local_address(settings: Settings) -> str:
    with suppress(OSError):
        if (note := _note(settings)).stat().st_uid == os.geteuid():  # the folder is in /tmp
            return note.read_text()
    return settings.server.url


def _note(settings: Settings) -> Path:
    return Instance(settings.state_dir).control / "url"
