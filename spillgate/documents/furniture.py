"""Leave out running heads, feet, page numbers, line numbers and margin stamps.

A page is peeled from its top and its bottom, a level at a time. A level goes only if white
space parts it from the body, and it recurs on pages near by or holds a page's number.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spillgate.documents import exams, line_numbers, markers
from spillgate.documents.rows import Row
from spillgate.documents.sheets import Sheet

BAND = 0.2  # of the page's height, at each end
_NUMBER = r"(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
_PAGE = r"(?i:page|p\.|seite|página|pagina|стр\.|第)"
_FOLIO = re.compile(
    rf"[-–—|·\[( ]*(?:{_PAGE} ?)?{_NUMBER}"
    r"(?: ?(?:/|of|von|de|sur|di|из|页 ?[,，/]? ?共) ?\d{1,4})?[-–—|·\]) 页頁]*"
)
_OUT_OF = re.compile(rf"{_PAGE} ?\d+ ?(?:/|of|von|de|sur|из|页[ ,，/]*共) ?\d+ ?页?")
_COUNTED = re.compile(r"[^\W\d]+\.? ?\d+\W*")  # "Question 2" may well be on page 2


@dataclass(eq=False)
class _Level:
    rows: list[Row]
    place: int  # of its page, among those given
    number: int  # of its page
    depth: float  # from its edge, as a share of the page
    white: float  # between it and the next level, in its own heights

    def __post_init__(self) -> None:
        self.text = " ".join(row.text for row in self.rows)
        self.words = markers.key(re.sub(r"\d+", "", self.text))
        self.figures = [int(figure) for figure in re.findall(r"\d{1,9}", self.text)]
        self.scale = max(row.scale for row in self.rows)
        self.exact = self.rows[0].exact
        self.is_large = self.scale > (1.12 if self.exact else 1.4)
        ends = re.findall(r"^\d{1,4}\b(?![.,)])|(?<![.,\w])\d{1,4}$", self.text)
        self.offsets = {int(end) - self.number for end in ends}


def remove(sheets: Sequence[Sheet]) -> None:
    finders = (_stamps, _binding_margin, _page_counts, _line_numbers)
    dropped = {row for sheet in sheets for find in finders for row in find(sheet)}
    for from_top in (True, False):
        edges = [list(_levels(sheet, n, from_top, dropped)) for n, sheet in enumerate(sheets)]
        gone: dict[int, list[_Level]] = defaultdict(list)
        for place, levels in enumerate(edges):
            near = _near(edges, place)
            count = 0
            for n, level in enumerate(levels):
                if not (_recurs(level, near, place) or (n == 0 and _is_plain(level, len(sheets)))):
                    break
                numbered = any(_FOLIO.fullmatch(row.text) for row in level.rows)
                if level.white > 0.5 or numbered or (n == 0 and _is_constant(level, near)):
                    count = n + 1
            gone[place] = levels[:count]
        for place, levels in enumerate(edges):
            # A head that names its section may be seen once, but where the others are.
            others = [one for n in range(place - 4, place + 5) for one in gone.get(n, ())]
            taken = gone[place] or [one for one in levels[:1] if _fills_slot(one, others)]
            dropped.update(row for level in taken for row in level.rows)
    for sheet in sheets:
        dropped.update(r for r in sheet.rows if r.exact and _is_labelled(r) and len(sheets) < 3)
        sheet.rows = [row for row in sheet.rows if row not in dropped] or sheet.rows


def _near(edges: Sequence[list[_Level]], place: int) -> list[_Level]:
    around = [*edges[max(0, place - 4) : place], *edges[place + 1 : place + 5]]
    return [level for levels in around for level in levels]


def _is_constant(level: _Level, near: Sequence[_Level]) -> bool:
    """A word processor may leave no white under a head. Its words, page after page, tell it."""
    same = sum(_says_the_same(level, other) for other in near)
    return level.exact and level.depth < 0.1 and len(level.rows) < 3 and same > (level.scale > 0.9)


def _is_labelled(row: Row) -> bool:
    return row.label in ("header", "footer")


def _stamps(sheet: Sheet) -> list[Row]:
    turned = [row for row in sheet.rows if row not in sheet.ready and row.is_sideways]
    if not 0 < len(turned) <= min(4, len(sheet.rows) / 3):
        return []
    body, (start, _, stop, _) = [row for row in sheet.rows if row not in turned], sheet.box
    left = min(start + 0.12 * (stop - start), *(row.left for row in body))
    right = max(stop - 0.12 * (stop - start), *(row.right for row in body))
    return [row for row in turned if row.right <= left or row.left >= right]


def _binding_margin(sheet: Sheet) -> list[Row]:
    return list(exams.binding_margin(sheet.rows, sheet.box))


def _line_numbers(sheet: Sheet) -> list[Row]:
    rows = [row for row in sheet.rows if row not in sheet.ready]
    boxes = [(row.left, row.top, row.right, row.bottom) for row in rows]
    return [rows[n] for n in line_numbers.find([row.text for row in rows], boxes)]


def _page_counts(sheet: Sheet) -> list[Row]:
    """Such as "Page 2 of 6", which may have an address or a motto beyond it."""
    _, top, _, bottom = sheet.box
    far = [row for row in sheet.rows if abs((row.middle - top) / (bottom - top) - 0.5) > 0.35]
    return [row for row in far if _OUT_OF.fullmatch(row.text)]


def _levels(sheet: Sheet, place: int, from_top: bool, dropped: set[Row]) -> Iterator[_Level]:
    _, top, _, bottom = sheet.box
    rows = [row for row in sheet.rows if row not in dropped]
    spans = sorted(
        (r.top - top, r.bottom - top, n) if from_top else (bottom - r.bottom, bottom - r.top, n)
        for n, r in enumerate(rows)
        if r not in sheet.ready or sheet.ready[r].kind != "picture"  # a logo hides no head
    )
    start = 0
    for _ in range(4):
        if start >= len(spans):
            return
        near, far, _ = spans[start]
        stop = start + 1
        while stop < len(spans) and spans[stop][0] < (near + far) / 2:
            stop += 1
        if stop < len(spans) and spans[stop][0] < 2 * far - near:  # on a page that is bent
            row, first = rows[spans[stop][2]], rows[spans[start][2]]
            beside = not row.exact and (row.left >= first.right or row.right <= first.left)
            stop += beside and any(_FOLIO.fullmatch(one.text) for one in (row, first))
        own = sorted((rows[n] for _, _, n in spans[start:stop]), key=lambda row: row.left)
        if far > BAND * (bottom - top) or len(own) > 4:
            return
        if any(row.label in ("table", "formula") or len(row.text) > 250 for row in own):
            return
        if stop == len(spans) and len(rows) == len(spans):
            return
        white = (spans[stop][0] - far) / max(far - near, 0.1) if stop < len(spans) else 9
        yield _Level(own, place, sheet.number, (near + far) / 2 / (bottom - top), white)
        start = stop


def _recurs(level: _Level, near: Sequence[_Level], place: int) -> bool:
    slack = 0.008 if level.exact else 0.03
    peers = [other for other in near if abs(other.depth - level.depth) < slack]
    same = [other for other in peers if _says_the_same(level, other)]
    if level.is_large:  # a title on every page is kept once; one on two slides, twice
        same = [other for other in same if other.text == level.text and other.is_large]
        return len(same) > 3 and any(other.place < place for other in same)
    if _COUNTED.fullmatch(level.text) and not _FOLIO.fullmatch(level.text) and level.scale > 0.95:
        return any(other.text == level.text for other in same)
    if same:
        # The last words of two pages may agree by chance, but not from so far out.
        return level.depth < 0.1 or level.scale < 0.95 or len(same) > 1 or not level.words
    counted = any(level.offsets & other.offsets for other in peers if not other.is_large)
    return (
        counted
        and level.white > 0.8
        and (len(level.rows) > 1 or level.scale < 0.95)
        and not (level.text.endswith(".") or level.rows[0].bold)
    )


def _says_the_same(level: _Level, other: _Level) -> bool:
    if level.words != other.words or len(level.figures) != len(other.figures):
        return False
    steps = [a - b for a, b in zip(level.figures, other.figures, strict=True) if a != b]
    if not steps:
        return bool(level.words)
    return steps == [level.number - other.number] and not level.text.endswith(".")


def _is_plain(level: _Level, pages: int) -> bool:
    """Whether one page is evidence enough."""
    if level.is_large or (level.exact and level.white < 0.5):
        return False
    if _FOLIO.fullmatch(level.text):
        return level.white > 0.3 and not re.fullmatch(r"(?:19|20)\d\d|\(\d+\)", level.text)
    if level.exact and all(map(_is_labelled, level.rows)):
        return pages < 3 or bool(level.offsets)
    if len(level.rows) > 1 and len(level.text) < 120 and level.depth < 0.15:
        first, second, *_ = level.rows
        *_, before, last = level.rows
        ends = ((first, second.left - first.right), (last, last.left - before.right))
        if any(_FOLIO.fullmatch(row.text) and gap > 1.5 * row.size for row, gap in ends):
            capitals = any(row.text.isupper() and len(row.text) > 9 for row in level.rows)
            marked = capitals or any(map(_is_labelled, level.rows))
            return marked or (level.white > 0.8 and level.scale < 0.97)
    labelled = all(map(_is_labelled, level.rows)) and len(level.text) < 100
    return labelled and pages < 3 and level.depth < 0.08 and level.scale < 0.85 and level.white > 1


def _fills_slot(level: _Level, gone: Sequence[_Level]) -> bool:
    peers = [
        other
        for other in gone
        if abs(other.depth - level.depth) < 0.004 and other.rows[0].has_size_of(level.rows[0])
    ]
    return len(peers) > 1 and level.white > 0.8 and not level.is_large and level.exact
