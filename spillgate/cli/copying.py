"""Copy weights out of the caches, into a folder that stands alone."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path


def copy_all(sources: Mapping[str, str], folder: Path) -> int:
    """Returns the bytes that they take. Links become files, and only a whole file gets its name."""
    files = dict(
        pair for name, path in sources.items() for pair in _files(folder / name, Path(path))
    )
    for target, source in files.items():
        if not (target.is_file() and _version(target) == _version(source)):
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = target.with_name(f".{target.name}.part")
            try:
                shutil.copy2(source, partial)
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)
    return sum(target.stat().st_size for target in files)


def _files(target: Path, source: Path) -> Iterator[tuple[Path, Path]]:
    if not source.is_dir():
        yield target, source
        return
    for child in source.iterdir():
        if not child.name.startswith("."):  # a hub's own bookkeeping
            yield from _files(target / child.name, child)


def _version(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns
