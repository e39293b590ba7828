"""Which lines of a column are one wrapped cell, and which are rows of their own."""

from bisect import bisect
from dataclasses import dataclass
from itertools import groupby
from statistics import median

from engines.tables.columns import Columns
from engines.tables.rulings import Rule, between
from engines.tables.spans import Piece
from spillgate.documents.script import is_ideographic

Pair = tuple[Piece, Piece]  # one over the other, with no rule between them

_BRACKETS = ("(", "[", "（")


@dataclass(eq=False)
class Block:
    """The text of one cell."""

    pieces: list[Piece]
    boxed: bool  # its rules, and not its text, say how far its row goes

    @property
    def columns(self) -> range:
        return self.pieces[0].columns


def blocks_of(
    lines: list[list[Piece]], columns: Columns, levels: list[Rule], edges: list[float], head: int
) -> list[Block]:
    """`edges` are the heights of the rules, and the first `head` lines are headings."""
    pairs = _pairs(lines, levels)
    width = median(sorted(map(len, lines))[len(lines) // 2 :])
    full = [len(line) > max(1, 0.6 * width) for line in lines]
    bands = [
        list(band)
        for _, band in groupby(range(len(lines)), lambda n: bisect(edges, lines[n][0].phrase.y))
    ]
    single = [_is_one_row(band, pairs, full, columns, len(bands)) for band in bands]
    body = [one for band, one in zip(bands, single, strict=True) if band[0] >= head]
    row_ruled = len(body) > 1 and (columns.walled or 2 * sum(body) > len(body))
    row_ruled |= len(body) == 1 and columns.walled and sum(full[head:]) < 3
    boxed = {n for band, one in zip(bands, single, strict=True) if one and row_ruled for n in band}
    starts = [
        min(map(_pitch, pairs[n]))
        for n in range(head + 1, len(lines))
        if full[n]
        and pairs[n]
        and not any(_reads_on(a.phrase.text, b.phrase.text) for a, b in pairs[n])
    ]
    row_pitch = median(starts) if starts else 0.0
    grouped = any(len(p.columns) > 1 for line in lines[: max(0, head - 1)] for p in line)
    # A form rules its blanks and not its labels, which would otherwise make one tall cell.
    keyed = all(any(0 in lines[n][0].columns for n in band) for band in bands)
    firsts = {band[0] for band in bands if keyed and len(bands) > 2 and not columns.walled}
    block_of: dict[Piece, Block] = {}
    for n, line in enumerate(lines):
        if n < head:
            wrapped = [p for p in pairs[n] if _is_one_heading(p, lines, grouped and n not in boxed)]
        elif n in boxed:
            wrapped = [
                (a, b)
                for a, b in pairs[n]
                if a.line in boxed and (n not in firsts or _reads_on(a.phrase.text, b.phrase.text))
            ]
        else:
            # Beside a centred cell's middle line, the other cells lie under the row before.
            least = min(map(_pitch, pairs[n]), default=0.0)
            near = [pair for pair in pairs[n] if _pitch(pair) < 1.4 * least]
            above = [(block_of[a].pieces[0].phrase.text, (a, b)) for a, b in near]
            wrapped = near if _wraps(above, line, full, columns, row_pitch) else []
        for a, b in wrapped:
            block_of[a].pieces.append(b)
            block_of[b] = block_of[a]
        for piece in line:
            if piece not in block_of:
                block_of[piece] = Block([piece], n in boxed or n < head)
    return list(dict.fromkeys(block_of.values()))


def _pairs(lines: list[list[Piece]], levels: list[Rule]) -> list[list[Pair]]:
    """For each line, its pieces that have another straight above them."""
    latest: dict[int, Piece] = {}
    found: list[list[Pair]] = []
    for line in lines:
        found.append([])
        for b in line:
            a = latest.get(b.columns.start)
            if a and a.columns == b.columns:
                rules = between(levels, a.phrase.y, b.phrase.y)
                if not any(rule.covers(b.phrase.x) or _are_labels((a, b)) for rule in rules):
                    found[-1].append((a, b))
            latest.update(dict.fromkeys(b.columns, b))
    return found


def _pitch(pair: Pair) -> float:
    return pair[1].phrase.y - pair[0].phrase.y


def _are_numbers(pair: Pair) -> bool:
    return pair[0].phrase.is_number and pair[1].phrase.is_number


def _are_labels(pair: Pair) -> bool:
    return all(piece.phrase.text.endswith((":", "：")) for piece in pair)


def _is_full(pair: Pair, columns: Columns) -> bool:
    """Whether the upper line had no room for the first word of the lower."""
    a, b = pair[0].phrase, pair[1].phrase
    span = pair[0].columns
    room = columns.extents[span[-1]][1] - columns.extents[span.start][0]
    word = b.width * len(b.text.partition(" ")[0]) / max(1, len(b.text))
    return not a.is_number and a.width + word + 0.8 * a.em > room > 3 * a.em


def _reads_on(before: str, after: str, opening: str = "") -> bool:
    """Whether the wording says that a cell goes on. `opening` is the cell's first line."""
    if len(before) > 2 and before.endswith(("-", ",", "&", "/", "，", "、", " of", " and", " the")):
        return True
    return (after.startswith(_BRACKETS) and not before.startswith(_BRACKETS)) or (
        after[:1].islower() and ((opening or before)[:1].isupper() or before.count(" ") > 3)
    )


def _is_one_row(
    band: list[int], pairs: list[list[Pair]], full: list[bool], columns: Columns, bands: int
) -> bool:
    """Whether the lines between two rules are a single row."""
    rows, sparse = 0, not any(full[n] for n in band)  # as an invoice's totals are
    for n in band[1:]:
        beside = [pair for pair in pairs[n] if pair[0].line >= band[0]]
        if len(beside) < 2 or not (full[n] or (sparse and any(map(_are_numbers, beside)))):
            continue
        numbers = [p for p in beside if _are_numbers(p) and not p[1].phrase.text.startswith("(")]
        wrapped = sum(
            _is_full((a, b), columns)
            and (a.phrase.is_long or _reads_on(a.phrase.text, b.phrase.text))
            for a, b in beside
        )
        if numbers and 2 * wrapped < len(beside):
            return False
        if 2 * wrapped < len(beside):
            # With nothing new in the first column, a grid's cells may only have line breaks.
            rows += 2 if beside[0][1].columns.start == 0 or not columns.walled else 1
    return rows < (4 if bands > 3 else 2)


def _is_one_heading(pair: Pair, lines: list[list[Piece]], grouped: bool) -> bool:
    a, b = pair
    if _are_numbers(pair):
        return False
    # A line that holds a group's heading is a row, and so are the headings beside that one.
    parted = grouped and any(len(p.columns) > 1 for p in lines[a.line]) and len(a.columns) == 1
    return not parted or _reads_on(a.phrase.text, b.phrase.text, "A")


def _wraps(
    above: list[tuple[str, Pair]],
    line: list[Piece],
    full: list[bool],
    columns: Columns,
    row_pitch: float,
) -> bool:
    """Whether a line carries on the cells above it, with no rule to say so."""
    pairs = [pair for _, pair in above]
    if not pairs or any(
        _are_numbers((a, b))
        or _pitch((a, b)) > 2 * b.phrase.em
        or a.phrase.all_are("bold") != b.phrase.all_are("bold")
        for a, b in pairs
    ):
        return False
    tight = max(map(_pitch, pairs)) < 0.87 * row_pitch
    sparse = not full[line[0].line]
    if tight and (sparse or not any(full[a.line] for a, _ in pairs)):
        return True
    if not all(_is_full(pair, columns) for pair in pairs):
        return False
    hints = sum(_reads_on(a.phrase.text, b.phrase.text, opening) for opening, (a, b) in above)
    if tight or 2 * hints > len(pairs):
        return True
    wordy = all(
        a.phrase.text.count(" ") > 1 or (is_ideographic(a.phrase.text) and len(a.phrase.text) > 7)
        for a, _ in pairs
    )
    keyless = line[0].columns.start > 0 and len(line) == len(pairs)
    return keyless and (sparse or hints > 0) and (wordy or hints > 0)
