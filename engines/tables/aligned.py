"""Where tables may lie, going by lines whose gaps fall under one another."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from engines.tables.phrases import Line, Phrase, lines_of


def aligned_runs(phrases: list[Phrase], em: float) -> Iterator[list[Line]]:
    for zone in _zones(phrases, _gutters(phrases, em)):
        yield from _runs(lines_of(zone))


def _gutters(phrases: list[Phrase], em: float) -> list[float]:
    """Where the page's columns of running text are parted."""
    long = [p for p in phrases if p.is_long]
    if not long:
        return []
    left = min(p.left for p in phrases if not p.turned or p.is_long)
    width = max(p.right for p in phrases) - left
    step = em / 4
    gutters: list[float] = []
    for place, count in Counter(round(p.left / step) for p in long).most_common(6):
        x = (place - 1) * step
        beside = sum(p.right < x for p in long)
        if count >= 3 and (beside >= 3 or 0.47 < (x - left) / width < 0.56):
            gutters.append(x)
    for place, count in Counter(round(p.right / step) for p in long).most_common(3):
        x = (place + 1) * step
        if count >= 3 and 0.44 < (x - left) / width < 0.51:
            gutters.append(x)
    return [x for n, x in enumerate(gutters) if all(abs(x - g) > 4 * em for g in gutters[:n])]


def _zones(phrases: list[Phrase], gutters: list[float]) -> Iterator[list[Phrase]]:
    """Parts the page at each gutter, for as far down as running text lies beside it."""
    if not gutters:
        yield phrases
        return
    x, *others = gutters
    whole: list[Phrase] = []
    for crossed, lines in groupby(
        lines_of(phrases), lambda line: any(p.left < x < p.right for p in line.phrases)
    ):
        slab = [phrase for line in lines for phrase in line.phrases]
        beside = sum(p.is_long and min(abs(p.left - x), abs(p.right - x)) < 4 * p.em for p in slab)
        if crossed or beside < 3 or _has_keys(slab, x):
            whole += slab
            continue
        left, right = [p for p in slab if p.x < x], [p for p in slab if p.x >= x]
        for zone in (whole, left, right):
            yield from _zones(zone, others)
        whole = []
    yield from _zones(whole, others)


def _has_keys(slab: list[Phrase], x: float) -> bool:
    """Whether the left has only short terms, each in line with the start of its meaning."""
    keyed = [line.phrases for line in lines_of(slab) if line.phrases[0].x < x]
    wrapped = [
        rest[0].text[0].islower()
        for key, *rest in keyed
        if rest and rest[0].x > x and not key.is_long and abs(key.y - rest[0].y) < 0.1 * key.em
    ]
    return len(wrapped) > max(2, 0.75 * len(keyed)) and not any(wrapped)


def _runs(lines: list[Line]) -> Iterator[list[Line]]:
    run: list[Line] = []
    model: Line | None = None  # the run's line with the most cells
    for line in lines:
        if model and not _belongs(line, run, model):
            yield _trimmed(run, model)
            run, model = [], None
        if line.is_parted and not line.is_caption:
            model = line if not model or len(line.phrases) >= len(model.phrases) else model
        if model:
            run.append(line)
    if model:
        yield _trimmed(run, model)


def _belongs(line: Line, run: list[Line], model: Line) -> bool:
    gap = line.top - run[-1].bottom
    usual = max(
        (b.top - a.bottom for a, b in zip(run[-6:], run[-6:][1:], strict=False)), default=gap
    )
    if line.is_caption or gap > min(2.6 * line.em, max(usual, 0) + 1.5 * line.em):
        return False
    bridged = sum(any(p.left < a and b < p.right for p in line.phrases) for a, b in model.gaps)
    if line.is_parted:
        headed = len(run) == 1 and len(line.phrases) > len(model.phrases)
        return 2 * bridged <= len(model.gaps) + headed
    labels = all(len(before.phrases) == 1 and before.left < model.gaps[0][0] for before in run[-3:])
    wide = line.left < model.gaps[0][0] and line.right > model.gaps[0][1]
    return not (bridged or wide or labels or line.em > 1.15 * model.em)


def _trimmed(run: list[Line], model: Line) -> list[Line]:
    """Lone phrases at the end are the table's only if they finish the cells of its last row."""
    end = 1 + max(n for n, line in enumerate(run) if line.is_parted)
    while end < len(run):
        line = run[end]
        indented = line.left > model.gaps[0][0]
        if line.top - run[end - 1].bottom > 0.45 * line.em or not (
            indented or line.phrases[0].text[:1].islower()
        ):
            break
        end += 1
    return run[:end]
