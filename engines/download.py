"""Download a file of weights once, however many processes ask for it together."""

import hashlib
import http.client
import time
import urllib.request
from pathlib import Path

import structlog
from filelock import FileLock

log = structlog.get_logger()

_CHUNK = 1 << 20
_SILENCE_SECONDS = 20
_PROGRESS_SECONDS = 2


class DownloadError(Exception):
    """The file could not be had; the message says why."""


def download(url: str, path: Path, md5: str | None = None) -> Path:
    """Fetch `url` unless `path` exists. Only a whole, verified file ever has that name."""
    if path.exists():
        return path
    partial = path.with_name(path.name + ".part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(path.name + ".lock")):
            if not path.exists():
                try:
                    _fetch(url, partial, md5)
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(f"{url} could not be downloaded ({error})") from error
    return path


def _fetch(url: str, path: Path, md5: str | None) -> None:
    digest = hashlib.md5(usedforsecurity=False)
    with urllib.request.urlopen(url, timeout=_SILENCE_SECONDS) as reply, path.open("wb") as file:
        total = int(reply.headers.get("Content-Length", 0))
        reported = -float("inf")
        while chunk := reply.read(_CHUNK):
            file.write(chunk)
            digest.update(chunk)
            if time.monotonic() - reported > _PROGRESS_SECONDS or file.tell() == total:
                reported = time.monotonic()
                done = f"{file.tell() / 1e6:.0f}" + (f" of {total / 1e6:.0f}" if total else "")
                log.info("downloading", file=path.stem, progress=f"{done} MB")
        if file.tell() < total:
            raise DownloadError(f"{url} ended after {file.tell()} of {total} bytes")
    if md5 and digest.hexdigest() != md5:
        raise DownloadError(f"{url} has the MD5 {digest.hexdigest()}, where {md5} is expected")
