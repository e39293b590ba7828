"""Group a page's lines into paragraphs, and say what kind each is.

Rows fall into columns, a column into passages of one type and even spacing, and a passage into
paragraphs, at indents, markers and rows that end early.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from spillgate.documents import margins, markers
from spillgate.documents.page import Line, LineStyle
from spillgate.documents.rows import Row, View, rows_of, set_scales, side_by_side

Kind = Literal["text", "heading", "item", "code", "caption", "note"]

_OWN_LINES = {"title", "footer"}
_STATEMENT = re.compile(r"[{}]$|[)\]\w];$|^\s*(?:def|class|for|if|while) .*[(\[=].*:$")
_CAPITALS = re.compile(r"[^\W\d_]{3}(?:[^\W\d_]|[ &'-]){1,40}")
_SYNTAX = re.compile(r"[{}=<>\[\]_#$\\|]|\w\(|\w\.\w+\.")


@dataclass(eq=False)
class Paragraph:
    rows: list[Row]
    kind: Kind = "text"
    indent: float = 0.0  # of its first row from the rows below it, in ems
    column: int = 0

    @property
    def lines(self) -> list[int]:
        return [n for row in self.rows for n in row.lines]


def group(lines: Sequence[Line], styles: Sequence[LineStyle | None]) -> list[Paragraph]:
    """From lines in reading order. A line with no text is in no paragraph."""
    rows = rows_of(lines, styles, View.of(lines))
    set_scales(rows)
    return paragraphs_of(side_by_side(rows), is_typewritten(rows))


def is_typewritten(rows: Sequence[Row]) -> bool:
    """Whether a fixed pitch is the type of the prose, and so no sign of code."""
    fixed = [row for row in rows if row.mono]
    if sum(len(row.text) for row in fixed) <= 0.8 * sum(len(row.text) for row in rows):
        return False
    return 4 * sum(bool(_SYNTAX.search(row.text)) for row in fixed) < len(fixed)


def paragraphs_of(rows: Sequence[Row], typewritten: bool) -> list[Paragraph]:
    found: list[Paragraph] = []
    spacing, counted = _usual_spacing(rows), _counted(rows)
    for number, column in enumerate(_columns(rows)):
        passages = _passages(column, spacing, typewritten)
        margins.mark_full(passages)
        own: list[Paragraph] = []
        for passage in passages:
            if not _is_code(passage, typewritten):
                own += _split(passage, counted)
            elif own and own[-1].kind == "code" and _is_near(own[-1].rows[-1], passage[0]):
                own[-1].rows += passage
            else:
                own.append(Paragraph(passage, "code"))
        for before, paragraph, after in zip([None, *own], own, [*own[1:], None], strict=False):
            paragraph.column = number
            if paragraph.kind != "code":
                paragraph.kind = _kind(paragraph, before, after)
        found += own
    _mark_notes(found)
    _unmark_initials(found)
    return found


def _counted(rows: Sequence[Row]) -> set[Row]:
    """The rows whose numbers lie in a run of three, as those of questions do."""
    marked = [(row, markers.item(row.text)) for row in rows]
    numbered = [(row, int(m.ordinal)) for row, m in marked if m and m.family == "open 1"]
    triples = zip(numbered, numbered[1:], numbered[2:], strict=False)
    runs = (run for run in triples if run[0][1] + 1 == run[1][1] == run[2][1] - 1)
    return {row for run in runs for row, _ in run}


def _is_near(last: Row, row: Row) -> bool:
    return row.top - last.bottom < 3.5 * row.size and last.has_size_of(row)


def _columns(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start, left, right = 0, 0.0, 0.0
    for n, row in enumerate(rows):
        last = rows[n - 1]
        aside = (row.left > right or row.right < left) and not last.is_above(row)
        if n and (row.middle <= last.middle or aside):
            yield rows[start:n]
            start = n
        left = row.left if start == n else min(left, row.left)
        right = row.right if start == n else max(right, row.right)
    if rows:
        yield rows[start:]


def _spacing(last: Row, row: Row) -> float:
    return (row.middle - last.middle) / (max(last.size, row.size) / (1 if row.exact else row.scale))


def _usual_spacing(rows: Sequence[Row]) -> float:
    """From line to line within a paragraph, in ems. Double spacing is known by its sentences."""
    steps = sorted(
        step
        for last, row in pairwise(rows)
        if 0.8 < (step := _spacing(last, row)) < 3.2
        and last.width > margins.NARROWEST * last.size
        and margins.runs_on(last, row)
    )
    return steps[len(steps) // 2] if steps else 1.4


def _passages(column: Sequence[Row], spacing: float, typewritten: bool) -> list[list[Row]]:
    passages = [[column[0]]]
    for last, row in pairwise(column):
        runs_on = margins.runs_on(last, row) and last.width > margins.NARROWEST * last.size
        step = _spacing(last, row) / (1 if row.exact else max(1, min(last.scale, row.scale)))
        limit = max(spacing, 1.15) + (0.22 if row.exact else 0.45)
        ended = markers.ends_sentence(last.text)
        if runs_on and not ended:
            limit = max(limit + 0.4, 2.1)
        elif not ended and any("script" in span for span in (*last.spans, *row.spans)):
            limit += 0.3 * (last.width > margins.WIDE * last.size)  # a browser makes room for it
        elif last.scale > 1.15:
            limit = max(limit, 1.6)
        limit += 0.7 * sum(map(_has_fraction, (last, row))) * (not row.exact and not ended)
        apart = step > limit or last.is_sideways or row.is_sideways
        if last.exact and row.exact:
            apart |= not last.has_size_of(row)
            apart |= last.bold != row.bold and not (runs_on and last.width > 0.8 * row.width)
            if last.mono != row.mono and not typewritten:
                apart |= _parts_code(passages[-1], row)
        elif not runs_on:
            apart |= not last.has_size_of(row) or bool(_OWN_LINES & ({last.label} ^ {row.label}))
        apart |= _hangs_in_capitals(last, row) or (
            _is_capitals(row) and row.left < last.left - row.size
        )
        if apart:
            passages.append([])
        passages[-1].append(row)
    return passages


def _has_fraction(row: Row) -> bool:
    return any("\\frac" in span.get("latex", "") for span in row.spans)


def _is_capitals(row: Row) -> bool:
    return row.text.isupper() and not row.mono and bool(_CAPITALS.fullmatch(row.text))


def _hangs_in_capitals(row: Row, after: Row) -> bool:
    """As the headings of a manual page do."""
    return after.left > row.left + row.size and _is_capitals(row) and not after.text.isupper()


def _parts_code(passage: Sequence[Row], row: Row) -> bool:
    """A long name or address may fill a row of prose, and a comment in code may be in italics."""
    last = passage[-1]
    if row.mono:
        wrapped = last.width > 18 * last.size and not markers.ends_sentence(last.text)
        return not passage[0].mono and not (wrapped and row.left < last.left + row.size / 2)
    return passage[0].mono and not row.text.startswith(("#", "//", "/*"))


def _is_code(rows: Sequence[Row], typewritten: bool) -> bool:
    if rows[0].mono and not typewritten:
        address = len(rows) == 1 and re.fullmatch(r"\S+(?:@|://)\S+", rows[0].text)
        return not address and rows[0].scale < 1.15 and not markers.item(rows[0].text[:1] + "x")
    if len(rows) < 3 or not any(row.text.endswith(("{", "}")) for row in rows):
        return False
    return 3 * sum(bool(_STATEMENT.search(row.text)) for row in rows) >= 2 * len(rows)


def _split(rows: Sequence[Row], counted: Collection[Row]) -> list[Paragraph]:
    found = [Paragraph([rows[0]], "item" if markers.item(rows[0].text) else "text")]
    display = len(rows) <= 4 and all(map(_stands_out, rows))
    centred = _is_centred(rows)
    for n, row in enumerate(rows[1:], 1):
        current, after = found[-1], rows[n + 1] if n + 1 < len(rows) else None
        if row in counted or _begins_item(current, row):
            found.append(Paragraph([row], "item"))
        elif _begins_by_label(current, row, display) or (
            not (display or centred) and _begins_by_shape(current, row, after)
        ):
            found.append(Paragraph([row]))
        else:
            current.rows.append(row)
    left = min(row.left for row in rows)
    for paragraph in found:
        first, *rest = paragraph.rows
        paragraph.indent = (first.left - (rest[0].left if rest else left)) / first.size
    if centred:
        widest = max(row.width for row in rows)
        for last, row in pairwise(rows):
            wide = last.width > max(0.8 * widest, margins.WIDE * last.size)
            last.full = wide or margins.runs_on(last, row)
    return found


def _is_centred(rows: Sequence[Row]) -> bool:
    size, middles = rows[0].size, [(row.left + row.right) / 2 for row in rows]
    lefts = [row.left for row in rows]
    return max(middles) - min(middles) < 0.4 * size and max(lefts) - min(lefts) > size


def _begins_item(current: Paragraph, row: Row) -> bool:
    marker, first, last = markers.item(row.text), current.rows[0], current.rows[-1]
    if not marker:
        return False
    if marker.is_sure or not last.full or markers.ends_sentence(last.text):
        return True
    if current.kind == "item" and (own := markers.item(first.text)):
        return own.family != marker.family or row.left < first.left + 0.5 * row.size
    return last.text.endswith((";", "；")) or row.left > last.left + 0.5 * row.size


def _begins_by_label(current: Paragraph, row: Row, display: bool) -> bool:
    first, last = current.rows[0], current.rows[-1]
    if markers.REFERENCE.match(row.text) and markers.REFERENCE.match(first.text):
        return row.left < first.left + 0.6 * row.size
    if _raised_mark(row) and (not last.full or (row.scale < 0.95 and _raised_mark(first))):
        return True
    if last.full and not markers.ends_sentence(last.text) and not display:
        return False
    if markers.CAPTION.match(row.text) and not last.full:
        return True
    if markers.section(row.text) and (display or not last.full):
        return not markers.LEADER.search(row.text[-16:]) and bool(display or row.text[1] in ".、")
    return last.block != row.block and not row.exact and not margins.runs_on(last, row)


def _begins_by_shape(current: Paragraph, row: Row, after: Row | None) -> bool:
    last, alone = current.rows[-1], len(current.rows) == 1
    shift = (row.left - last.left) / row.size
    step = 0.5 if row.exact else 0.9
    ended = markers.ends_sentence(last.text)
    if not last.full:
        if current.kind == "item":
            return (
                row.left < current.rows[0].left + step * row.size and (alone or ended)
            ) or shift < -step
        if margins.runs_on(last, row) and not ended:
            return False
        # Short lines stay together, as lines.
        return row.full or (not alone and current.rows[-2].full)
    returns = after is not None and row.full and after.left < row.left - step * row.size
    if alone and returns and abs(shift) < step and not row.text[0].islower():
        return ended or bool(markers.section(last.text))  # two first lines, both indented
    if not ended and margins.runs_on(last, row):
        return False
    if shift > step and alone:  # a hanging indent, unless the row after goes back to the margin
        return current.kind != "item" and ended and returns
    if shift < -step and alone:
        return current.kind == "item" and ended
    return abs(shift) > step and (ended or shift < 0)


def _stands_out(row: Row) -> bool:
    return row.bold or row.label == "title" or row.scale > (1.12 if row.exact else 1.5)


def _kind(paragraph: Paragraph, before: Paragraph | None, after: Paragraph | None) -> Kind:
    first = paragraph.rows[0]
    if markers.CAPTION.match(first.text):
        return "caption"
    gap = (first.top - before.rows[-1].bottom) / first.size if before else 9
    if _is_heading(paragraph.rows, gap) or (after and _heads(paragraph.rows, after.rows, gap)):
        return "heading"
    if first.label == "caption" and len(paragraph.rows) < 4 and paragraph.kind == "text":
        return "caption"
    return paragraph.kind


def _is_heading(rows: Sequence[Row], gap: float) -> bool:
    first, last = rows[0], rows[-1]
    if len(rows) > (4 if first.scale > 1.4 else 3) or first.is_sideways:
        return False
    text = " ".join(row.text for row in rows)
    letters, numbered = sum(map(str.isalpha, text)), markers.section(text)
    marker = markers.item(text)
    if len(text) > 200 or letters < max(2, len(text) / 3) or (marker and not marker.ordinal):
        return False
    if any(row.gapped for row in rows) or markers.LEADER.search(last.text[-16:]):
        return False
    if sum(s["end"] - s["start"] for r in rows for s in r.spans if "latex" in s) > len(text) / 2:
        return False
    sentence = text.endswith((".", "。", ",", "，", ";", "；"))
    if first.scale > (1.12 if first.exact else 1.5):
        plain = not first.bold and first.scale < 1.35
        return not (sentence and (plain or len(text) > 60)) and not (plain and len(rows) > 2)
    if first.label == "title" and not first.exact:
        return len(text) < 120 and not (sentence and len(text) > 30)
    if len(rows) > 2 or first.scale < (0.85 if first.exact else 0.7) or text[0].islower():
        return False
    if all(row.bold for row in rows):
        labelled = text.endswith((":", "：")) or re.search(r": .*\d", text)
        return len(text) < 120 and (bool(numbered) or not (sentence or labelled))
    if sentence or len(rows) > 1 or last.full or len(text) > 70:
        return False
    if numbered and numbered[0] <= 0.5 and not marker:
        return gap > 0.3 or not text.isascii()
    if numbered and (first.italic or text.isupper() or numbered[0] > 1):
        return gap > 0.5 and text[numbered[1]].isupper() and not text[-1].isdigit()
    capitals = text.isupper() and letters > 3 and re.fullmatch(r"[^\W\d][^\d:：]*", text)
    return bool(capitals) and gap > 0.6


def _heads(rows: Sequence[Row], below: Sequence[Row], gap: float) -> bool:
    """Whether its place over the next paragraph makes it a heading, though its type does not."""
    row, prose = rows[0], below[min(1, len(below) - 1)]
    if len(rows) > 1 or row.gapped or not row.text[0].isupper():
        return False
    if row.exact:  # a point larger than the prose under it, as a word processor's third level is
        short = len(row.text) < 60 and row.text[-1].isalnum() and not markers.item(row.text)
        over = prose.exact and below[0].full and abs(prose.scale - 1) < 0.02
        return short and over and row.scale > 1.07 and gap > 0.4
    centred = abs(row.left + row.right - prose.left - prose.right) < 3 * row.size
    over = centred and prose.full and row.width < 0.6 * prose.width and row.text[-1].isalpha()
    return (over and gap > 0.3) or _hangs_in_capitals(row, below[0])


def _raised_mark(row: Row) -> bool:
    return bool(row.spans) and row.spans[0]["start"] == 0 and row.spans[0].get("script") == "super"


def _mark_notes(paragraphs: Sequence[Paragraph]) -> None:
    """A footnote is in small type, begins with its mark, and has no body below it."""
    body = [p.rows[-1] for p in paragraphs if p.rows[0].scale > 0.95 and len(p.rows[0].text) > 12]
    body = sorted(body, key=lambda row: -row.top)[:50]
    for paragraph in paragraphs:
        first = paragraph.rows[0]
        raised = _raised_mark(first)
        if paragraph.kind in ("code", "heading") or not body:
            continue
        if first.scale < (1.02 if raised else 0.93 if first.exact else 0.85):
            marked = raised or markers.NOTE_MARK.match(first.text)
            under = any(row.is_above(first) for row in body)
            below = any(first.is_above(row) and not _raised_mark(row) for row in body)
            if marked and under and (not below or (raised and first.scale < 0.95)):
                paragraph.kind = "note"


def _unmark_initials(paragraphs: Sequence[Paragraph]) -> None:
    """A line such as "A. Smith" is an item only on a page that has a B. One star is no list."""
    lettered = [
        (paragraph, marker.ordinal)
        for paragraph in paragraphs
        if paragraph.kind == "item"
        and (marker := markers.item(paragraph.rows[0].text))
        and marker.family == "open A"
    ]
    starred = [p for p in paragraphs if p.kind == "item" and p.rows[0].text[0] in "*∗"]
    if len(starred) == 1:
        starred[0].kind = "text"
    letters = {ord(letter) for _, letter in lettered}
    for paragraph, letter in lettered:
        if not letters & {ord(letter) - 1, ord(letter) + 1}:
            paragraph.kind = "text"
