"""The recorded releases, and what it means for today's tree to keep to one."""

import json
from pathlib import Path

RELEASES = sorted(file.parent for file in Path(__file__).parent.glob("*/names.json"))


def recorded(release, file):
    return json.loads((release / file).read_text(encoding="utf-8"))


def changes(then, now, path=""):
    """Where `now` differs from `then`. A map may have gained keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        gone = [f"{path}/{key} is gone" for key in then if key not in now]
        kept = [key for key in then if key in now]
        return gone + [c for key in kept for c in changes(then[key], now[key], f"{path}/{key}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = enumerate(zip(then, now, strict=True))
        return [change for n, pair in pairs for change in changes(*pair, f"{path}/{n}")]
    return [] if then == now else [f"{path} was {then!r}, and is {now!r}"]


def changed_kinds(then, now):
    """The same for two results of `describe.kinds`, where a null was any kind."""
    return changes({path: kind or now.get(path) for path, kind in then.items()}, now)
