"""Blocks for the rows of text that stand between a page's objects."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from engines.ocr.quads import Frame, TextLine, bounds, quads_of
from engines.pdf.assembly.lines import hull
from engines.pdf.assembly.rows import Row
from engines.structure.areas import Area
from engines.structure.paragraphs import write
from spillgate.documents.page import LineStyle
from spillgate.documents.paragraphs import group

Styles = Mapping[TextLine, LineStyle | None]

TITLE = 1.6  # times the size of the body's type, that of a whole document's title
_LABELS = {"heading": "paragraph_title", "caption": "figure_title"}


def with_paragraphs(
    items: Sequence[Row | Area], styles: Styles, labelled: Sequence[Area], vertical: bool, em: float
) -> list[Area]:
    """The areas in order. The page's rows are grouped all at once, to be judged by one measure."""
    lines = [line for item in items if isinstance(item, list) for line in item]
    quads = quads_of(lines)
    boxes = dict(zip(lines, bounds(quads).tolist(), strict=True))
    side = int(quads.max(initial=0)) + 1
    found = group(Frame(side, side).lines(lines), [styles[line] for line in lines])
    homes = {lines[n]: (at, one.kind) for at, one in enumerate(found) for n in one.lines}
    for at, area in enumerate(labelled, len(found)):
        homes |= dict.fromkeys(area.lines, (at, "heading" if area.type == "title" else "caption"))
    areas: list[Area] = []
    # A row is never divided, which keeps a form's label with its value.
    for home, run in groupby(items, lambda one: homes[one[0]] if isinstance(one, list) else None):
        some = list(run)
        areas += [item for item in some if isinstance(item, Area)]
        if home:
            own = [line for row in some if isinstance(row, list) for line in row]
            area = Area(
                _LABELS.get(home[1], "text"), np.array(hull(map(boxes.__getitem__, own))), own
            )
            style = styles[own[0]]
            if area.type == "title" and style and style["size"] >= TITLE * em:
                area.label = "doc_title"
            if home[1] == "code":
                area.content = "\n".join(line.text for line in own)
            else:
                write(area, [_formulas(line, styles[line]) for line in own], vertical)
            areas.append(area)
    return areas


def _formulas(line: TextLine, style: LineStyle | None) -> TextLine:
    formulas = [span for span in style["spans"] if "latex" in span] if style else []
    return replace(line, formulas=formulas) if formulas else line
