"""Fold fractions, roots, limits and matrices, each into one word on its line's baseline.

Lengths are in ems of the type concerned, and follow TeX's, which other programs are close to.
"""

from collections.abc import Sequence
from contextlib import suppress

from engines import symbols
from engines.pdf.assembly.formulas.latex import SMALL, Doubtful, Folded, latex
from engines.pdf.assembly.formulas.matrices import fold_rows
from engines.pdf.assembly.formulas.pool import Pool
from engines.pdf.assembly.formulas.stitching import from_the_left, stitched
from engines.pdf.assembly.lines import TypedLine, hull, is_prose, size_of, text_of
from engines.pdf.layer.content import Rect, Word

AXIS = 0.25  # the height of a fraction's bar over the baseline


def folded(lines: Sequence[TypedLine], rules: Sequence[Rect]) -> list[TypedLine]:
    """The same characters, with the parts of each formula in one line."""
    words = [word for line in lines if line.is_level for word in line.words]
    if not words or not (rules or any(word.math for word in words)):
        return list(lines)
    em = size_of(words)
    pool = Pool(words, em)
    bars = [r for r in rules if r[3] - r[1] < 0.2 * em and 0.2 * em < r[2] - r[0] < 30 * em]
    for bar in sorted(bars, key=lambda bar: bar[2] - bar[0]):
        with suppress(Doubtful):
            _fold_bar(bar, pool, em)
    for word in words:
        with suppress(Doubtful):
            if word in pool.gone:
                continue
            if word.text in symbols.LARGE or word.text in symbols.WITH_LIMITS:
                _fold_limits(word, pool)
            elif word.math and word.text in "([{":
                fold_rows(word, pool)
    return stitched(lines, pool)


def _fold_bar(bar: Rect, pool: Pool, em: float) -> None:
    left, right, level = bar[0], bar[2], (bar[1] + bar[3]) / 2
    near = list(pool.within(left - 0.3 * em, level - 2 * em, right, level + 2.5 * em))
    for sign in (word for word in near if word.text == "√"):
        if abs(sign.box[2] - left) < 0.25 * em and -0.3 * em < sign.baseline - level < 1.3 * em:
            if under := _part(near, bar, 0.4, 1.7):
                base = max(under, key=lambda word: word.size)
                text, written = f"√{_bracketed(under)}", f"\\sqrt{{{latex(under)}}}"
                _fold(pool, [sign, *under], bar, text, written, base.size, base.baseline)
            return
    upper, lower = _part(near, bar, -0.85, -0.05), _part(near, bar, 0.55, 1.3)
    if not upper or not lower or is_prose(text_of(upper)) or is_prose(text_of(lower)):
        return
    boxes = [hull(word.box for word in part) for part in (upper, lower)]
    centred = all(abs(box[0] + box[2] - left - right) < 0.4 * em for box in boxes)
    if not centred or right - left - max(box[2] - box[0] for box in boxes) > 0.6 * em:
        return
    size = max(word.size for word in (*upper, *lower))
    around = pool.within(
        left - 1.5 * em, level + 0.05 * size, right + 1.5 * em, level + 0.55 * size
    )
    hosts = [word for word in around if word not in lower and word.size > 0.95 * size]
    # With neither, it may be a sum in a column of figures.
    if hosts or any(word.math for word in (*upper, *lower)):
        host = max(hosts, key=lambda word: word.size, default=None)
        size, baseline = (host.size, host.baseline) if host else (size, level + AXIS * size)
        text = f"{_bracketed(upper)}/{_bracketed(lower)}"
        written = f"\\frac{{{latex(upper)}}}{{{latex(lower)}}}"
        _fold(pool, [*upper, *lower], bar, text, written, size, baseline)


def _part(near: Sequence[Word], bar: Rect, least: float, most: float) -> list[Word]:
    """The row with its scripts whose baseline lies so far below a bar, unless it is longer."""
    level = (bar[1] + bar[3]) / 2
    over = [
        w for w in near if w.box[0] < bar[2] - 0.1 * w.size and bar[0] + 0.1 * w.size < w.box[2]
    ]
    seeds = [word for word in over if least < (word.baseline - level) / word.size < most]
    if not seeds:
        return []
    seed = min(seeds, key=lambda word: abs(word.baseline - level))
    hosts = (w for w in seeds if abs(w.baseline - seed.baseline) < 0.55 * w.size)
    seed = max(hosts, key=lambda word: word.size)
    side = [word for word in over if (word.baseline > level) == (least > 0)]
    own = [word for word in side if -0.7 < (word.baseline - seed.baseline) / seed.size < 0.45]
    left, _, right, _ = hull(word.box for word in own)
    fits = left > bar[0] - 0.25 * seed.size and right < bar[2] + 0.25 * seed.size
    return from_the_left(own) if fits else []


def _fold_limits(word: Word, pool: Pool) -> None:
    left, right, em = word.box[0], word.box[2], word.size
    written, text, parts = latex([word]), word.text, [word]
    for mark, least, most in (("_", 0.5, 1.6), ("^", -1.7, -0.9)):
        levels = word.baseline + least * em, word.baseline + most * em
        near = pool.within(left - 4 * em, levels[0], right + 4 * em, levels[1])
        groups: list[list[Word]] = []
        # Over a sum of a line's own size, a script is one of the line above.
        small = [
            w for w in near if w.size <= SMALL * em and (right - left > 1.2 * em or not w.script)
        ]
        for one in from_the_left(small):
            if not groups or one.box[0] - groups[-1][-1].box[2] > 0.3 * em:
                groups.append([])
            groups[-1].append(one)
        for group in groups:
            if abs(group[0].box[0] + group[-1].box[2] - left - right) < 0.4 * em:
                written += f"{mark}{{{latex(group)}}}"
                text += f" {text_of(group)}"
                parts += group
    if len(parts) > 1:
        box = hull(part.box for part in parts)
        pool.fold(parts, Folded(text, box, em, word.baseline, math=True, latex=written))


def _fold(
    pool: Pool, parts: list[Word], bar: Rect, text: str, written: str, size: float, baseline: float
) -> None:
    left, top, right, bottom = hull([bar, *(word.box for word in parts if word.text != "√")])
    box = (min(left, parts[0].box[0]), top, right, bottom)
    pool.fold(parts, Folded(text, box, size, baseline, math=True, latex=written))


def _bracketed(words: Sequence[Word]) -> str:
    text = text_of(words)
    return text if text.replace(".", "").lstrip("√").isalnum() else f"({text})"
