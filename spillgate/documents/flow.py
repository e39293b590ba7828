"""Carry paragraphs, code and tables on across columns and pages, and run their rows together."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from spillgate.documents import markers, script, tables
from spillgate.documents.hyphens import HYPHENS, Vocabulary
from spillgate.documents.parts import Part
from spillgate.documents.rows import Row, shifted
from spillgate.documents.sheets import Sheet

_CONTINUED = re.compile(
    r"(?:^|[(–—-] ?|\d[.:]? )(?:continued|cont'd|cont\.|fortsetzung)\b.{0,24}$|^续表|（续）$",
    re.IGNORECASE,
)


def continued(parts: Sequence[Part], sheets: Sequence[Sheet]) -> list[Part]:
    """The same parts, with each that goes on from an earlier one made part of it."""
    indents = _uses_indents(parts)
    kept: list[Part] = []
    body: Part | None = None  # the last part that is no float
    note: Part | None = None
    page = 0
    for part in parts:
        if part.page != page:
            if sheets[part.page].number - sheets[page].number > part.page - page:
                body = note = None  # the pages between were not asked for
            page = part.page
        if part.kind == "table" and _extend_table(kept, part, sheets):
            continue
        if body and _is_small_print(part, body):
            if note and note.page < part.page and _goes_on(note, part, False, indents):
                _extend(note, part)
                continue
        elif not part.floats:
            moved = body is not None and (body.page, body.column) != (part.page, part.column)
            if body and (moved or body is not kept[-1]) and _goes_on(body, part, moved, indents):
                _extend(body, part)
                continue
            body = part
        note = part if part.kind == "note" else note
        kept.append(part)
    return kept


def _extend(part: Part, more: Part) -> None:
    part.rows[-1].full = True
    part.rows += more.rows
    part.page, part.column = more.page, more.column


def _is_small_print(part: Part, body: Part) -> bool:
    """Such as an unmarked note, which a sentence that is under way passes by."""
    last, first = body.rows[-1], part.rows[0]
    small = first.exact and first.scale < 0.93 * min(last.scale, 1)
    return part.kind == "text" and small and part.page - body.page < 2 and last.full


def _uses_indents(parts: Sequence[Part]) -> bool:
    later = [
        part.indent > 0.5
        for last, part in pairwise(parts)
        if last.kind == part.kind == "text" and len(part.rows) > 1 and part.rows[0].full
        if (last.page, last.column) == (part.page, part.column)
    ]
    return 2 * sum(later) > len(later)


def _goes_on(part: Part, more: Part, moved: bool, indents: bool) -> bool:
    last, first = part.rows[-1], more.rows[0]
    if part.kind == more.kind == "code":
        return last.has_size_of(first) and last.width > 0
    if part.kind not in ("text", "item", "note") or more.kind != "text" or first.gapped:
        return False
    if more.page - part.page > 3 or markers.REFERENCE.match(first.text):
        return False
    if max(last.scale, first.scale) > (1.06 if last.exact else 1.45) * min(last.scale, first.scale):
        return False
    ended = markers.ends_sentence(last.text)
    if first.text[0].islower():
        return last.full or (not ended and not last.gapped and len(last.text) > 30)
    if not last.full or (more.indent > 0.5 and part.indent > -0.5) or first.bold != last.bold:
        return False
    if more.indent < -0.5 or markers.section(first.text):
        return False
    if ended:
        # The last row of a justified paragraph seldom ends just at the margin.
        justified = last.exact and len(part.rows) > 1 and part.rows[-2].flush
        return (
            moved and (indents or justified) and last.flush and part.kind == "text" and first.full
        )
    return last.width > 0 and (first.full or markers.ends_sentence(more.rows[-1].text))


def _extend_table(kept: list[Part], more: Part, sheets: Sequence[Sheet]) -> bool:
    between: list[Part] = []
    for part in kept[:-12:-1]:
        if part.kind == "table":
            break
        row, (_, top, _, bottom) = part.rows[0], sheets[part.page].box
        marginal = (
            part.kind == "text" and part.page < more.page and row.top - top > 0.88 * (bottom - top)
        )
        if len(part.rows) == 1 and part.kind != "note" and _CONTINUED.search(row.text):
            between.append(part)
        elif part.kind not in ("note", "picture") and not marginal:
            return False
    else:
        return False
    last, first = part.rows[-1], more.rows[0]
    turned = sheets[more.page].number - sheets[part.page].number
    if turned != 1 and not (more.page == part.page and first.left > last.right):
        return False
    _, top, _, bottom = sheets[part.page].box
    alike = abs(last.width - first.width) <= 0.1 * last.width
    adjacent = alike and more.page > part.page and last.bottom - top > 0.72 * (bottom - top)
    rows = tables.continuation(part.table, more.table, adjacent)
    if rows is None:
        return False
    tables.extend(part.table, rows)
    part.rows, part.page = more.rows, more.page
    for said in between:
        kept.remove(said)
    return True


def run_together(part: Part, vocabulary: Vocabulary) -> None:
    """Set its text and spans. Only a row that was ended early keeps its break."""
    if part.kind == "table":
        return
    if part.kind == "code":
        part.text = _code(part.rows)
        return
    pieces: list[str] = []
    length = 0
    for last, row in zip([None, *part.rows], part.rows, strict=False):
        if last:
            joint = _joint(last, row, part.kind == "heading", vocabulary)
            cut = last.text[-1] in HYPHENS and joint != "\n"
            pieces[-1] = pieces[-1][: -1 if cut else None] + joint
            length += len(joint) - cut
            if cut and part.spans:
                part.spans[-1]["end"] = min(part.spans[-1]["end"], length)
        if row.spans:
            part.spans += shifted(row.spans, length)
        pieces.append(row.text)
        length += len(row.text)
    part.text = "".join(pieces)


def _joint(last: Row, row: Row, heading: bool, vocabulary: Vocabulary) -> str:
    end = last.text[-1]
    broken = end in HYPHENS and last.text[-2:-1].isalpha() and row.text[0].islower()
    if not (last.full or heading or broken):
        return "\n"
    if end in HYPHENS:
        return vocabulary.joint(last.text, row.text)
    if script.is_unspaced(end, row.text[0]) or (end in "—–" and last.text[-2:-1] != " "):
        return ""
    if end in "/._=?&" and re.search(r"(?:://|www\.)\S*$", last.text):
        return "" if re.match(r"[a-z0-9]\S*[/.=_-]\w|//", row.text) else " "
    return " "


def _pitch(pieces: Sequence[Row]) -> float:
    """A character's width. Boxes have a margin, which the difference of two widths is free of."""
    longest = max(pieces, key=lambda piece: len(piece.text))
    rough = longest.width / max(len(longest.text), 1)
    slopes = [
        (longest.width - piece.width) / fewer
        for piece in pieces
        if (fewer := len(longest.text) - len(piece.text)) > 2
    ]
    return median([slope for slope in slopes if 0.8 * rough < slope <= rough] or [rough])


def _code(rows: Sequence[Row]) -> str:
    """Indentation and blank lines are rebuilt from where the rows lie."""
    pieces = [piece for row in rows for piece in row.pieces or [row]]
    pitch = _pitch(pieces)
    if pitch <= 0:
        return "\n".join(row.text for row in rows)
    steps = [b.middle - a.middle for a, b in pairwise(rows) if b.middle - a.middle > a.size / 2]
    step = min([*steps, 1.7 * rows[0].size])
    lines: list[str] = []
    margin = min(row.left for row in rows)
    for n, row in enumerate(rows):
        if n and row.middle > rows[n - 1].middle:
            lines += [""] * min(round((row.middle - rows[n - 1].middle) / step) - 1, 2)
        elif n and abs(row.left - rows[n - 1].left) > 24 * pitch:  # in another column
            margin = min(
                later.left for later in rows[n : n + 80] if later.left > row.left - 24 * pitch
            )
        elif not n:
            margin = min(one.left for one in rows if one.left > row.left - 24 * pitch)
        line = ""
        for piece in row.pieces or [row]:
            column = min(round((piece.left - margin) / pitch), 200)
            line = (line + " " * bool(line)).ljust(column) + piece.text
        lines.append(line)
    return "\n".join(lines)
