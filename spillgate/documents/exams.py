"""What is particular to exam papers: options set side by side, and the binding margin."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from spillgate.documents.rows import Box, Row, shifted

LETTERS = "ABCDEFGHJK"
_MARKER = re.compile(r"(?<![A-Za-z△∠(（])(?:[(（]([A-Ha-h])[)）]|([A-H])(?:[.．、]|[)）](?= )))")
_BARE = re.compile(r"([A-HJK]) (?=\S)")
_UNSPACED = re.compile(r"([A-HJK])-?\d")
_NAMES_GO_ON = re.compile(r"(?:[,，、&]|\band|\bund|\bet)\s*$")  # "A. Smith and B. Jones"
_STEM_ENDS = re.compile(r"[.?:：。？．)）_]\s*$")
_BINDING = re.compile("[密封线装订姓名班级学校号考座场]|(?i:name|class|school|number|margin)")


class Option(NamedTuple):
    letter: str  # empty for the end of a question, where options follow it on its line
    row: int
    start: int
    end: int


def runs_of_options(
    texts: Sequence[str], starts: Sequence[Sequence[int]]
) -> Iterator[list[Option]]:
    """Each question's options by their letters, unless they are already one to a row, in order.

    `starts` has the offsets in each text that follow a wide gap. There a letter needs no stop.
    """
    found = [_options(n, text, starts[n]) for n, text in enumerate(texts)]
    for has_options, rows in groupby(found, bool):
        run: list[Option] = []
        for row in rows if has_options else ():
            if not row[0].letter or {one.letter for one in run} & {one.letter for one in row}:
                yield from _in_order(run)
                run = []
            run += row
        yield from _in_order(run)


def _options(row: int, text: str, starts: Sequence[int]) -> list[Option]:
    # A letter with nothing of its own after it ends an option, as in "Vitamin C."
    marks = {
        found.start(): (found[1] or found[2]).upper()
        for found in _MARKER.finditer(text)
        if (rest := text[found.end() :].lstrip()) and not _MARKER.match(rest)
    }
    marks |= {at: found[1] for at in (0, *starts) if (found := _BARE.match(text, at))}
    if marks:  # the recogniser may have left out a space
        marks |= {at: found[1] for at in starts if (found := _UNSPACED.match(text, at))}
    kept: list[tuple[int, str]] = []
    for at, letter in sorted(marks.items()):
        step = LETTERS.index(letter) - LETTERS.index(kept[-1][1]) if kept else 0
        if step in (1, 2, 3) or (not kept and (at == 0 or _follows_stem(text, at, starts))):
            kept.append((at, letter))
    if not kept or (kept[0][0] and len(kept) < 2):
        return []
    ends = [at for at, _ in kept[1:]] + [len(text)]
    options = [Option(letter, row, at, end) for (at, letter), end in zip(kept, ends, strict=True)]
    bodies = [text[one.start : one.end].strip() for one in options]
    if any(map(_NAMES_GO_ON.search, bodies[:-1])):
        return []
    return [Option("", row, 0, kept[0][0])] * bool(kept[0][0]) + options


def _follows_stem(text: str, at: int, starts: Sequence[int]) -> bool:
    """Whether it is the first option, and not a letter in a sentence, as in "plan A."."""
    return "A" in text[at : at + 2] and (at in starts or bool(_STEM_ENDS.search(text, 0, at)))


def _in_order(run: Sequence[Option]) -> Iterator[list[Option]]:
    ordered = sorted(run)
    letters = "".join(option.letter for option in ordered)
    crowded = len({option.row for option in run}) < len(run)
    # Two columns of them may have been read one after the other. Other orders are of initials.
    by_columns = len(run) > 3 and run == ordered[::2] + ordered[1::2]
    if len(letters) > 2 and letters in LETTERS and (crowded or by_columns):
        yield ordered


def one_to_a_line(text: str) -> str:
    lines = text.split("\n")
    for run in reversed(list(runs_of_options(lines, [()] * len(lines)))):
        first, last = min(one.row for one in run), max(one.row for one in run)
        lines[first : last + 1] = [lines[one.row][one.start : one.end].strip() for one in run]
    return "\n".join(lines)


def one_to_a_row(rows: Sequence[Row]) -> list[Row]:
    """The options share out the height that they had, as if set one under another."""
    rows = list(rows)
    for run in reversed(list(runs_of_options([r.text for r in rows], [*map(_starts, rows)]))):
        first, last = min(one.row for one in run), max(one.row for one in run)
        old = rows[first : last + 1]
        left, top = min(row.left for row in old), min(row.top for row in old)
        step = (max(row.bottom for row in old) - top) / len(run)
        place = old[0].pieces[:1] or old[:1]
        rows[first : last + 1] = [
            replace(_cut(rows[one.row], one, left), top=y, bottom=y + step, pieces=place)
            for n, one in enumerate(run)
            for y in [top + n * step]
        ]
    return rows


def _starts(row: Row) -> list[int]:
    return [row.text.rfind(piece.text) for piece in row.pieces[1:]]


def _cut(row: Row, option: Option, left: float) -> Row:
    text = row.text[option.start : option.end].rstrip()
    spans = [span for span in shifted(row.spans, -option.start) if span["start"] < len(text)]
    spans = [{**span, "end": min(span["end"], len(text))} for span in spans]
    right = left + row.width * len(text) / len(row.text)
    return replace(row, text=text, spans=spans, left=left, right=right, gapped=True, label="text")


def binding_margin(rows: Sequence[Row], box: Box) -> Collection[Row]:
    """The strip beside the questions where candidates write their names, up the page."""
    body = [row for row in rows if row.width > 6 * row.size]
    if len(body) < 5:
        return ()
    band = 0.2 * (box[2] - box[0])
    left = min(box[0] + band, *(row.left for row in body))
    right = max(box[2] - band, *(row.right for row in body))
    found: list[Row] = []
    for side in ([r for r in rows if r.right < left], [r for r in rows if r.left > right]):
        upright = [row for row in side if len(row.text) < 2 or row.bottom - row.top > row.width]
        words = {word for row in upright for word in _BINDING.findall(row.text)}
        if len(words) >= (2 if "".join(words).isascii() else 3) and 2 * len(upright) > len(side):
            found += side
    return found
