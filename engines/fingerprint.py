"""A short name for all that decides a model's results: its class, options and weights."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from spillgate import __version__

BLOCK, BLOCKS = 1 << 20, 64


def fingerprint(cls: type, options: object, weights: Iterable[Path]) -> str:
    about = [__version__, cls.__module__, cls.__qualname__, options]
    digest = hashlib.sha256(json.dumps(about, sort_keys=True, default=str).encode())
    for path in weights:
        inside = [f for f in sorted(path.rglob("[!.]*")) if not f.parent.name.startswith(".")]
        for file in filter(Path.is_file, inside or [path]):
            digest.update(_of_file(file))
    return digest.hexdigest()[:16]


def _of_file(file: Path) -> bytes:
    """A large file is sampled, since every engine asks at every start. Its date covers the rest."""
    status, digest = file.stat(), hashlib.sha256()
    stride = max(BLOCK, status.st_size // BLOCKS)
    digest.update(f"{status.st_size} {status.st_mtime_ns * (stride > BLOCK)}".encode())
    with file.open("rb") as content:
        for offset in range(0, status.st_size, stride):
            content.seek(offset)
            digest.update(content.read(BLOCK))
    return digest.digest()
