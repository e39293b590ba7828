"""Which rows ran to their column's margin, and which the writer ended early."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from spillgate.documents import markers, script
from spillgate.documents.rows import Row

NARROWEST = 9  # ems: no column of prose is narrower
WIDE = 27  # ems: no line of an address or a poem is wider


def mark_full(passages: Sequence[Sequence[Row]]) -> None:
    """Set `full` and `flush` in one column's passages, which are runs of evenly spaced rows."""
    edges = [max(row.right for row in rows) for rows in passages]
    prose = [_is_prose(rows, edge) for rows, edge in zip(passages, edges, strict=True)]
    widest = max(edges)
    for n, (rows, edge) in enumerate(zip(passages, edges, strict=True)):
        near = sorted(range(max(0, n - 8), min(len(passages), n + 9)), key=lambda m: abs(m - n))
        reach = edge - 2 * rows[0].size
        margin = max(edge, next((edges[m] for m in near if prose[m] and edges[m] > reach), widest))
        if not prose[n] and _is_verse(rows, edge):
            continue
        ends = [row.right for row in rows if margin - row.right < 0.25 * row.size]
        justified = len(ends) >= max(2, 0.6 * len(rows)) or len(rows) < 3
        for row, after in zip(rows, [*rows[1:], None], strict=True):
            room = margin - row.right
            wrapped = not row.gapped and row.width > NARROWEST * row.size * (not prose[n])
            row.flush = wrapped and justified and room < 0.25 * row.size
            if justified and len(rows) > 3 and row.exact and markers.ends_sentence(row.text):
                row.full = wrapped and room < row.size
            else:
                row.full = wrapped and not _had_room(row, after, margin)
            if row.full and markers.LEADER.search(row.text[-16:]):
                row.full = False
        _mark_narrowed(rows)


def _mark_narrowed(rows: Sequence[Row]) -> None:
    """Beside a picture, some rows of a paragraph have a nearer margin than the rest."""
    if not any(row.full and runs_on(row, after) for row, after in pairwise(rows)):
        return
    for full, pairs in groupby(pairwise(rows), lambda pair: pair[0].full):
        own = list(pairs)
        edge = max(row.right for row, _ in own)
        if not full and len(own) > 2 and _is_prose([own[0][0], *(b for _, b in own)], edge):
            for row, after in own:
                row.full = not row.gapped and not _had_room(row, after, edge)
            own[0][0].full &= not markers.ends_sentence(own[0][0].text)


def _had_room(row: Row, after: Row | None, margin: float) -> bool:
    """Whether the next word would have fitted."""
    room = margin - row.right
    if room < 1.5 * row.size:
        return False
    if after is None:
        return room > (2 if script.is_unspaced(row.text[-1], "") else 5) * row.size
    word = 1 if script.is_unspaced("", after.text[0]) else len(after.text.split(None, 1)[0])
    return room > after.width * (word + 1) / len(after.text) + 1.5 * row.size


def runs_on(row: Row, after: Row) -> bool:
    """Whether the words alone suggest that one sentence goes on from a row to the next."""
    if after.text[0].islower():
        return not markers.item(after.text)
    caseless = after.text[0].isalpha() and not after.text[0].isupper()
    return caseless and row.width > 14 * row.size and not markers.ends_sentence(row.text)


def _is_prose(rows: Sequence[Row], edge: float) -> bool:
    pairs = [(row, after) for row, after in pairwise(rows) if not _had_room(row, after, edge)]
    wrapped = sum(runs_on(*pair) and pair[0].width > NARROWEST * pair[0].size for pair in pairs)
    if wrapped and edge - rows[0].left > WIDE * rows[0].size:
        return True
    # In verse, a line is cut short in the middle of a sentence.
    cut = sum(
        not markers.ends_sentence(row.text) and not markers.item(after.text)
        for row, after in pairwise(rows)
        if _had_room(row, after, edge)
    )
    return wrapped > 2 * cut and 4 * wrapped >= len(pairs)


def _is_verse(rows: Sequence[Row], edge: float) -> bool:
    """Whether they are short lines of their own, even if nothing on the page is wider."""
    size = rows[0].size
    if len(rows) < 3 or edge - min(row.left for row in rows) > WIDE * size:
        return False
    even = sum(edge - row.right < 0.3 * size for row in rows[:-1])
    ragged = any(abs(a.left - b.left) > size for a, b in pairwise(rows))
    if ragged and all(edge - row.right < 0.3 * size for row in rows):
        return True  # they are set against the right margin, and not justified
    return even < max(2, 0.6 * (len(rows) - 1)) and not any(markers.item(r.text) for r in rows)
