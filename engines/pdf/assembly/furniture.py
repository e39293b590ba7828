"""Running heads, page numbers and stamps, where their place on one page makes them plain."""

import re
from collections.abc import Sequence

import numpy as np

from engines.ocr.quads import TextLine, bounds, quads_of
from engines.pdf.assembly.lines import TypedLine, hull
from engines.pdf.layer.content import Layer
from engines.structure.areas import Area
from spillgate.documents import line_numbers
from spillgate.result import Array

# Shares of the page: where a row with a page number may lie, and where small type alone may.
MARGIN, EDGE = 0.19, 0.065
_NUMBER = r"(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))"
_FOLIO = re.compile(
    rf"[-–—|·\[( ]*(?:(?i:page|p\.|seite|página|pagina|стр\.|第) ?)?{_NUMBER}"
    r"(?: ?(?:/|of|von|de|sur|di|из|页 ?[,，/]? ?共) ?\d{1,4})?[-–—|·\]) 页頁]*"
)


def take_line_numbers(lines: Sequence[TypedLine]) -> tuple[list[Area], list[TypedLine]]:
    """Those in the margin, as one header, and the other lines."""
    found = line_numbers.find([line.text for line in lines], [line.box for line in lines])
    own = sorted((lines[n] for n in found), key=lambda line: int(line.text))
    areas = [Area("header", np.array(hull(line.box for line in own)), list(own))] if own else []
    return areas, [line for n, line in enumerate(lines) if n not in found]


def take_furniture(
    lines: Sequence[TextLine], objects: Sequence[Area], layer: Layer, em: float, vertical: bool
) -> tuple[list[Area], list[TextLine], list[Area]]:
    """The headers, the lines of the body, and the footers."""
    width, height = layer.frame.upright_size
    boxes = bounds(quads_of(lines))
    turned = np.array([isinstance(one, TypedLine) and not one.is_level for one in lines], bool)
    tables = [area.box for area in objects if area.type != "figure"]
    body = np.vstack([boxes[~turned | vertical], *tables])
    if len(body) < 2 or turned.all() or (not vertical and turned.mean() >= 0.5):
        return [], list(lines), []
    left, _, right, _ = hull(body.tolist())
    outside = (boxes[:, 2] < min(left, 0.12 * width)) | (boxes[:, 0] > max(right, 0.88 * width))
    stamps = np.flatnonzero(turned & outside).tolist()

    def outermost(spans: Array, others: Array, rules: Sequence[float] = ()) -> list[int]:
        """The first row from an edge, given the distances of each line's two sides from it."""
        first = spans[~turned][spans[~turned, 0].argmin()]
        row = ~turned & (spans[:, 0] < first.mean())
        end = spans[row, 1].max()
        beyond = others[others[:, 0] >= first.mean(), 0]
        if not len(beyond) or len(beyond) + row.sum() < len(others) or end > MARGIN * height:
            return []
        found = sorted(np.flatnonzero(row).tolist(), key=lambda n: boxes[n, 0])
        white = (beyond.min() - end) / em
        own = [lines[n] for n in found]
        ruled = any(-0.2 < (rule - end) / em < min(0.6, white - 0.8) for rule in rules)
        at_edge = end < EDGE * height
        plain = _is_furniture(own, white, at_edge, em) or (ruled and _is_head(own, em))
        return found if plain or (vertical and at_edge and turned.any()) else []

    long = [rule[1] for rule in layer.rules if rule[2] - rule[0] > 0.9 * (right - left)]
    head = outermost(boxes[:, 1::2], body[:, 1::2], long)
    foot = outermost(height - boxes[:, 3::-2], height - body[:, 3::-2])

    def areas(label: str, rows: Sequence[Sequence[int]]) -> list[Area]:
        return [Area(label, np.array(hull(boxes[r])), [lines[n] for n in r]) for r in rows if r]

    taken = {*head, *foot, *stamps}
    rest = [line for n, line in enumerate(lines) if n not in taken]
    return areas("header", [head, *([n] for n in stamps)]), rest, areas("footer", [foot])


def _is_head(row: Sequence[TextLine], em: float) -> bool:
    """Whether a row over a rule is plain, and small or in parts, unlike a heading or a form's."""
    return len(row) <= 3 and all(
        isinstance(line, TypedLine)
        and line.size <= (1.02 if len(row) > 1 else 0.95) * em
        and not any(word.bold or ":" in word.text for word in line.words)
        for line in row
    )


def _is_furniture(row: Sequence[TextLine], white: float, at_edge: bool, em: float) -> bool:
    size = max(line.size if isinstance(line, TypedLine) else em for line in row)
    if all(_FOLIO.fullmatch(line.text) for line in row):
        return len(row) == 1 and white > 0.3 and size < 1.5 * em
    small = at_edge and size < 0.9 * em and not row[0].text.endswith(".")
    apart = white > (-0.1 if size < 0.8 * em else 0.3)  # a browser's head all but touches the body
    if small and apart and len(row) <= 3 and row[0].text[-1] not in ":：":
        return True
    if white < 0.8 or size > 1.25 * em or len(row) > 3:
        return False
    # A number close before its text is that of a section, or of a footnote.
    apart = len(row) > 1 and row[1].quad[0, 0] - row[0].quad[1, 0] > 1.5 * em
    if apart and any(_FOLIO.fullmatch(line.text) for line in row):
        return size < 0.97 * em or row[-1].quad[0, 0] - row[0].quad[1, 0] > 5 * em
    return at_edge and size < 0.95 * em and not row[0].text.endswith(".") and white > 1.2
