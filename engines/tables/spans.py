"""A table's phrases as pieces of cells, each over the columns that it stands for."""

from bisect import bisect
from dataclasses import dataclass

from engines.tables.columns import Columns
from engines.tables.phrases import Line, Phrase
from engines.tables.rulings import Rule, between


@dataclass(eq=False)
class Piece:
    """One line of one cell."""

    phrase: Phrase
    columns: range
    line: int


def pieces_of(
    lines: list[Line], columns: Columns, levels: list[Rule], head: int
) -> list[list[Piece]]:
    """The pieces of each line, of which the first `head` are headings."""
    found = []
    for n, line in enumerate(lines):
        pieces: list[Piece] = []
        for phrase in (part for whole in line.phrases for part in columns.parted(whole)):
            span = columns.of(phrase)
            if pieces and span.start < (last := pieces[-1]).columns.stop:
                if len(span) > 1 and span.start == last.columns[-1]:
                    pieces.append(Piece(phrase, span[1:], n))
                elif len(last.columns) > 1 and span.start == last.columns[-1]:
                    last.columns = last.columns[:-1]
                    pieces.append(Piece(phrase, span, n))
                else:
                    last.phrase = Phrase(*last.phrase.words, *phrase.words)
            else:
                pieces.append(Piece(phrase, span, n))
        found.append(pieces)
    for n, pieces in enumerate(found):
        # A heading cannot spread over one that is centred on the rows beside it.
        near = range(max(0, n - 2), min(n + 3, len(lines)))
        close = [p for m in near if abs(lines[m].y - lines[n].y) < lines[n].em for p in found[m]]
        used = {c for piece in close for c in piece.columns}
        below = between(levels, lines[n].y, lines[n].y + 1.8 * lines[n].em)
        for piece in pieces:
            room = _room(piece, used, columns)
            if room == piece.columns:
                continue
            if all(
                d.walled or (d.rules and columns.walled)
                for d in columns.divides[room.start : room[-1]]
            ):
                piece.columns = room
            elif n < head and (ruled := _underlined(piece, pieces, room, below, columns)):
                piece.columns = ruled
            elif len(close) == 1 and n >= head and _is_label(piece, columns, levels):
                piece.columns = room
            elif n < head - 1 or len(piece.columns) > 1:
                piece.columns = _centred(piece, room, columns)
            used.update(piece.columns)
    return found


def _room(piece: Piece, used: set[int], columns: Columns) -> range:
    """The columns that it could spread over, before it met a rule or another cell."""
    first, last, y = piece.columns.start, piece.columns[-1], piece.phrase.y
    while first and first - 1 not in used and not columns.divides[first - 1].is_ruled_at(y):
        first -= 1
    while (
        last + 1 < columns.count
        and last + 1 not in used
        and not columns.divides[last].is_ruled_at(y)
    ):
        last += 1
    return range(first, last + 1)


def _underlined(
    piece: Piece, pieces: list[Piece], room: range, below: list[Rule], columns: Columns
) -> range | None:
    """The columns of a short rule that it has to itself."""
    middles = [(left + right) / 2 for left, right in columns.extents]
    for rule in below:
        if [p for p in pieces if rule.covers(p.phrase.x)] == [piece]:
            span = range(bisect(middles, rule.start), bisect(middles, rule.end))
            if 0 < len(span) < columns.count and room.start <= span.start < span.stop <= room.stop:
                return span
    return None


def _is_label(piece: Piece, columns: Columns, levels: list[Rule]) -> bool:
    """Whether a phrase that has a line to itself heads the rows under it."""
    phrase = piece.phrase
    if abs(phrase.x - (columns.edges[0] + columns.edges[-1]) / 2) < 0.6 * phrase.em:
        left, right = columns.extents[piece.columns.start]
        if (
            len(piece.columns) > 1
            or min(phrase.left - left, abs(phrase.x - (left + right) / 2)) > 1e-2 * phrase.em
        ):
            return not phrase.is_number
    around = between(levels, phrase.y - 1.5 * phrase.em, phrase.y + 1.5 * phrase.em)
    sides = {rule.at > phrase.y for rule in around if rule.covers(phrase.x)}
    return (piece.columns.start == 0 and len(piece.columns) > 1) or (
        len(sides) == 2 and not columns.walled and not phrase.is_number
    )


def _centred(piece: Piece, room: range, columns: Columns) -> range:
    """The widest span that it is centred on."""
    own, phrase = piece.columns, piece.phrase
    # Over an odd number of columns a heading is centred on the middle one too, but not an outer.
    if len(own) == 1 and own.start in (room.start, room[-1]):
        flush = own.start == 0 and phrase.left - columns.extents[0][0] < 0.1 * phrase.em
        if flush or abs(columns.middle(own) - phrase.x) < 0.1 * phrase.em:
            return own
    reach = 12
    spans = [
        range(first, stop)
        for first in range(max(room.start, own.start - reach, min(own.start, 1)), own.start + 1)
        for stop in range(own.stop, min(room.stop, own.stop + reach) + 1)
    ]
    fitting = [s for s in spans if abs(columns.middle(s) - phrase.x) < 0.6 * phrase.em]
    return max(fitting, key=len, default=own)
