"""Any reader's page as rows of text, and the tables, pictures and formulas among them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from spillgate.documents import escaping, exams, markers, script, tables, written
from spillgate.documents.page import Block, not_read
from spillgate.documents.paragraphs import paragraphs_of
from spillgate.documents.parts import Part
from spillgate.documents.rows import Box, Row, View, rows_of, side_by_side

_WORDS = re.compile(r"(?=.*[^\W\d_]{5})(?:[^\W_]|[\s.,:;'%-])+", re.DOTALL)


@dataclass
class Sheet:
    number: int
    box: Box = (0, 0, 1, 1)
    rows: list[Row] = field(default_factory=list)  # in reading order
    ready: dict[Row, Part] = field(default_factory=dict)  # by the rows that stand for them
    labels: list[Row] = field(default_factory=list)  # the lines inside those

    def add(self, part: Part) -> None:
        self.rows.append(part.rows[0])
        self.ready[part.rows[0]] = part

    def parts(self, typewritten: bool) -> Iterator[Part]:
        loose = side_by_side([row for row in self.rows if row not in self.ready])
        places = {row: n for n, row in enumerate(self.rows)}
        placed = [(places[row], self.ready[row]) for row in self.rows if row in self.ready]
        for found in paragraphs_of(exams.one_to_a_row(loose), typewritten):
            first = found.rows[0]
            part = Part(found.kind, found.rows, column=found.column, indent=found.indent)
            placed.append((places[first.pieces[0] if first.pieces else first], part))
        return (part for _, part in sorted(placed, key=lambda pair: pair[0]))


def sheet_of(page: Mapping[str, Any], place: int) -> Sheet:
    sheet = Sheet(page.get("page", place + 1))
    lines, blocks = page.get("lines") or [], page.get("blocks") or []
    view = View.of(lines)
    sheet.box = view.box((0, 0, page.get("width") or 1, page.get("height") or 1))
    typography, markdown = page.get("typography") or {}, page.get("markdown")
    if "error" in page:
        sheet.add(Part("failure", [Row(not_read(page), 0, 0, 0, 0, 1, label="table")]))
    elif rows := rows_of(lines, typography.get("lines", ()), view):
        _assign(rows, page, typography.get("blocks", ()))
        _add_blocks(sheet, rows, blocks, view, markdown)
    elif markdown and not any(_shown(block) in markdown for block in blocks):
        _add_written(sheet, markdown, blocks)
    elif blocks:
        _add_blocks(sheet, [], blocks, view, markdown)
    else:
        _add_text(sheet, page.get("text") or "")
    return sheet


def _is_cut(block: Block) -> bool:
    return block["type"] in ("figure", "seal")


def _shown(block: Block) -> str:
    return f"{block['type']}-{'-'.join(map(str, block['bbox']))}.png"


def _assign(rows: Sequence[Row], page: Mapping[str, Any], members: Sequence[list[int]]) -> None:
    """Tell each row its block. Lines come block by block, so the last one's is tried first."""
    blocks = page.get("blocks") or []
    homes = {n: home for home, lines in enumerate(members[: len(blocks)]) for n in lines}
    last = 0
    for row in rows if blocks else ():
        if members:
            row.block = homes.get(row.lines[0], -1)
        else:
            left, top, right, bottom = page["lines"][row.lines[0]]["bbox"]
            x, y = (left + right) / 2, (top + bottom) / 2
            for n in range(last, last + min(len(blocks), 200)):
                box = blocks[n % len(blocks)]["bbox"]
                if box[0] <= x <= box[2] and box[1] <= y <= box[3]:
                    row.block = n % len(blocks)
                    if _opening(row) in blocks[row.block]["content"]:
                        break
                    if blocks[row.block]["type"] == "table":
                        break
            last = max(row.block, 0)
        if row.block >= 0:
            row.label = blocks[row.block]["type"]


def _opening(row: Row) -> str:
    """Its first characters, as its block has them."""
    if row.spans and (latex := row.spans[0].get("latex")):
        return row.text[: min(12, row.spans[0]["start"])].strip() or latex
    return row.text[:12].strip()


def _add_blocks(
    sheet: Sheet, rows: Sequence[Row], blocks: Sequence[Block], view: View, markdown: str | None
) -> None:
    held: dict[int, list[Row]] = defaultdict(list)
    home = -1
    for row in rows:  # a row that is in no block stays after the row before it
        home = row.block if row.block >= 0 else home
        held[home].append(row)
    sheet.rows += held[-1]
    for n, block in enumerate(blocks):
        own = [row for row in held[n] if row.block == n]
        place = Row(block["content"], *view.box(block["bbox"]), 1, label=block["type"])
        if _add_block(sheet, block, place, own, markdown):
            sheet.labels += own
            sheet.rows += [row for row in held[n] if row.block != n]
        else:
            sheet.rows += held[n]


def _add_block(
    sheet: Sheet, block: Block, place: Row, rows: Sequence[Row], markdown: str | None
) -> bool:
    """Add what it is besides plain rows, and say whether that stands for its rows."""
    kind, content = block["type"], block["content"]
    exact = any(row.exact for row in rows)
    if kind == "table" and (table := tables.parse(content)):
        if rows and max(map(len, table)) == 1 and _is_prose(rows):
            return _as_text(rows)
        sheet.add(Part("table", [place], table=table))
        return True
    if kind == "formula" and rows and _WORDS.fullmatch(content):
        return _as_text(rows)
    shown = markdown is not None and _shown(block) in markdown
    if kind == "formula" and content.strip() and not shown:
        if escaping.displayed(content) in (markdown or "") or not rows or "\\" in content:
            sheet.add(Part("formula", [place]))
            return True
    elif _is_cut(block) or kind == "formula":
        as_text = _is_prose(rows) or (kind == "formula" and len(rows) > 6)
        told = markers.key(content)  # a figure may lie over lines that are not its own
        as_text |= kind == "figure" and any(markers.key(row.text) not in told for row in rows)
        place.text = "" if as_text else content
        sheet.add(Part("picture", [place], name=f"page-{sheet.number}-{_shown(block)}"))
        return _as_text(rows) if as_text else bool(content) or not rows
    if exact or not content.strip():
        return False
    # Only the page's Markdown tells a formula that a model read from a price in dollars.
    text, spans = written.styled(content, True) if "$" in content else (content, [])
    own = {span.get("latex") for row in rows for span in row.spans}
    spans = spans if any(span["latex"] not in own for span in spans) else []
    if spans and all(f"${escaping.latex(s['latex'])}$" in (markdown or "") for s in spans):
        place.text, place.spans = text, spans
    elif rows:
        return False
    place.size = rows[0].size if rows else 1
    sheet.add(Part("heading" if kind == "title" else "text", [place]))
    return True


def _as_text(rows: Sequence[Row]) -> bool:
    for row in rows:
        row.label = "text"
    return False


def _is_prose(rows: Sequence[Row]) -> bool:
    long = [r for r in rows if len(r.text) > (7 if script.is_ideographic(r.text) else 28)]
    return len(long) >= 3 and sum(len(r.text) for r in long) > 0.7 * sum(len(r.text) for r in rows)


def _add_written(sheet: Sheet, markdown: str, blocks: Sequence[Block]) -> None:
    """The Markdown has all the words, and the blocks say where some of them are."""

    def key(text: str) -> str:
        return markers.key(text[:200])[:24]

    places: dict[str, list[int]] = defaultdict(list)
    for n, block in reversed(list(enumerate(blocks))):
        places["<table>" if block["type"] == "table" else key(block["content"])].append(n)
    pictures = [n for n, block in enumerate(blocks) if _is_cut(block)]

    def add_pictures(until: int) -> None:
        while pictures and pictures[0] <= until:
            block = blocks[pictures.pop(0)]
            place = Row("", *View().box(block["bbox"]), 1, label="figure")
            sheet.add(Part("picture", [place], name=f"page-{sheet.number}-{_shown(block)}"))

    middle = sheet.box[3] / 2
    for part in written.parts_of(markdown):
        first = part.rows[0]
        first.top = first.bottom = middle
        if found := places["<table>" if part.table else key(" ".join(r.text for r in part.rows))]:
            add_pictures(found[-1])
            block = blocks[found.pop()]
            first.label = block["type"]
            first.top, first.bottom = block["bbox"][1::2]
            if part.kind == "text" and (block["type"] == "caption" or _is_cut(block)):
                part.kind = "caption"
        first.label = first.label if len(part.rows) == 1 and not part.table else "table"
        part.rows[-1].full = part.kind == "text"
        sheet.add(part)
    add_pictures(len(blocks))


def _add_text(sheet: Sheet, text: str) -> None:
    """Bare text is laid out as a typewriter would, so that the same rules apply."""
    lines = re.split(r"\r\n?|\n", text)
    for n, line in enumerate(lines):
        if words := line.strip():
            left = (len(line) - len(line.lstrip())) / 2
            width = len(words) / (1 if script.is_unspaced(words[0], "") else 2)
            # A line longer than any that is printed is a paragraph already.
            row = Row(words, left, 1.2 * n, left + width, 1.2 * n + 1, 1)
            if width > 70 or "\t" in words:
                row.gapped = True
            sheet.rows.append(row)
    sheet.box = (0, 0, max((row.right for row in sheet.rows), default=1), 1.2 * len(lines))
