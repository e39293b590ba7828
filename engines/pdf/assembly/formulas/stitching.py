"""Join the pieces into which a formula has broken its line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from engines import symbols
from engines.pdf.assembly.formulas.latex import SMALL, is_script
from engines.pdf.assembly.formulas.pool import Pool
from engines.pdf.assembly.lines import SPACE, TypedLine, gap, of_words
from engines.pdf.layer.content import Word
from spillgate.documents import script

REACH = 0.75  # in ems, the widest space beside a part of a formula
_TALL = {*symbols.LARGE, *symbols.CLOSING, *"|‖∥"}  # their scripts may be far from the baseline


def stitched(lines: Sequence[TypedLine], pool: Pool) -> list[TypedLine]:
    made = [word for word in pool.made if word not in pool.gone]
    pieces: list[list[Word]] = [[word] for word in made]
    whole: dict[int, TypedLine] = {}
    for line in lines:
        for gone, group in groupby(line.words, pool.gone.__contains__):
            if not gone:
                pieces.append(list(group))
                if len(pieces[-1]) == len(line.words):
                    whole[len(pieces) - 1] = line
    homes = {word: n for n, piece in enumerate(pieces) for word in piece}
    leaders = list(range(len(pieces)))

    def leader(n: int) -> int:
        while leaders[n] != n:
            leaders[n] = leaders[leaders[n]]
            n = leaders[n]
        return n

    for n, piece in enumerate(pieces):
        if n in whole and not whole[n].is_level:
            continue
        for other in (
            _beside(piece[0], piece[0].box[2], pool) if n < len(made) else _bases(piece, pool)
        ):
            leaders[leader(homes[other])] = leader(n)
    groups = defaultdict(list)
    for n in range(len(pieces)):
        groups[leader(n)].append(n)
    return [
        whole[group[0]]
        if len(group) == 1 and group[0] in whole
        else of_words(_in_line([word for n in group for word in pieces[n]]))
        for group in groups.values()
    ]


def _beside(word: Word, end: float, pool: Pool) -> Iterator[Word]:
    """Its neighbours on its baseline, where its scripts reach to `end`."""
    em, level = word.size, word.baseline
    return pool.within(
        word.box[0] - REACH * em, level - 0.2 * em, end + REACH * em, level + 0.2 * em
    )


def _bases(piece: Sequence[Word], pool: Pool) -> Iterator[Word]:
    """If it starts with a script that was parted from its base: that, and what follows it."""
    first = piece[0]
    left, level, em = first.box[0], first.baseline, first.size / 0.7
    near = [
        word
        for word in pool.within(left - 0.3 * em, level - 1.1 * em, left, level + 1.4 * em)
        if first.size <= SMALL * word.size
        and (word.math or first.math)
        and word.box[2] < left + (0.6 if word.text in symbols.LARGE else 0.25) * em
        and (word.box[1] < level < word.box[3] + 0.3 * em or (word.math and word.text in _TALL))
    ]
    if near:
        base = min(near, key=lambda word: abs(word.baseline - level))
        end = max(word.box[2] for word in piece if word.size <= SMALL * base.size)
        yield from _beside(base, end, pool)


def from_the_left(words: Sequence[Word]) -> list[Word]:
    """Where scripts are stacked, the lower comes whole before the upper."""
    base = max(words, key=lambda word: word.size, default=None)
    ordered: list[Word] = []
    for small, group in groupby(
        sorted(words, key=_start), lambda word: is_script(word, base or word)
    ):
        some = list(group)
        ordered += sorted(some, key=lambda w: w.baseline <= (base or w).baseline) if small else some
    return ordered


def _start(word: Word) -> float:
    """An accent is set before the letter that it stands over."""
    return word.box[0] - (0.35 * word.size if word.text in symbols.ACCENTS else 0)


def _in_line(words: Sequence[Word]) -> list[Word]:
    base = max(words, key=lambda word: word.size)
    leftwards = script.runs_leftwards("".join(word.text for word in words))
    ordered = from_the_left(words)[:: -1 if leftwards else 1]
    found: list[Word] = []
    reached = ordered[0].box
    for word in ordered:
        new = replace(word, spaced=gap(reached, word.box) > SPACE * base.size, script=None)
        if is_script(word, base):
            new.script = "sub" if word.baseline > base.baseline else "super"
        if leftwards or word.box[2] > reached[2]:
            reached = word.box
        found.append(new)
    return found
