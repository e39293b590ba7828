"""What the OCR read in the parts of a page that the text layer does not account for."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from engines.ocr.quads import Frame, TextLine, bounds, corners, quads_of
from engines.structure.areas import Area, claim, covered
from spillgate.documents.page import Block, Page

_LABELS = {"title": "paragraph_title", "caption": "figure_title"}


@dataclass
class Recognised:
    lines: list[TextLine] = field(default_factory=list)  # those that no object holds
    objects: list[Area] = field(default_factory=list)  # tables, formulas and seals
    labelled: list[Area] = field(default_factory=list)  # titles and captions, over `lines`


def recognised(read: Page, frame: Frame, trusted: Sequence[TextLine]) -> Recognised:
    """On the upright page, and without what the layer's own lines say already."""
    known = bounds(quads_of(trusted))
    lines = []
    for line in read["lines"]:
        quad = frame.to_upright(np.array(line["polygon"], float))
        if line["text"].strip() and covered(bounds(quad), known).sum() < 0.5:
            quad = np.roll(quad, -int(quad.sum(axis=1).argmin()), axis=0)
            lines.append(TextLine(quad, line["text"], line["confidence"]))
    areas = [_area(block, frame, read.get("markdown", "")) for block in read.get("blocks", ())]
    # An object over the layer's own lines would repeat them.
    objects = [
        area
        for area in areas
        if area.type == "seal"
        or (area.type in ("table", "formula") and not (covered(known, area.box) > 0.5).any())
    ]
    lines = claim(objects, lines)
    labelled = [area for area in areas if area.label in _LABELS.values()]
    claim(labelled, lines)
    return Recognised(lines, [area for area in objects if area.lines or area.content], labelled)


def _area(block: Block, frame: Frame, markdown: str) -> Area:
    box = bounds(frame.to_upright(corners(*block["bbox"])))
    area = Area(_LABELS.get(block["type"], block["type"]), box, content=block["content"] or None)
    # Only the Markdown tells: a formula that no model read is given there as a picture.
    if area.type == "formula" and f"formula-{'-'.join(map(str, block['bbox']))}" not in markdown:
        area.latex = [block["content"]] if area.content else []
    return area
