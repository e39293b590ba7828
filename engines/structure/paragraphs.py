"""Run lines together into text."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from engines.ocr import order
from engines.ocr.order.boxes import Box, em_of, hull
from engines.ocr.quads import TextLine, bounds
from engines.structure.areas import Area
from spillgate.documents import exams, markers, script
from spillgate.documents.hyphens import Vocabulary
from spillgate.documents.rows import Row


def paragraphs(lines: Sequence[TextLine], vertical: bool) -> list[Area]:
    """Areas for lines, in reading order, that the layout model missed."""
    groups: list[list[TextLine]] = []
    boxes = order.boxes_of(lines, vertical) if lines else []
    for n, line in enumerate(lines):
        if n == 0 or not _follows(boxes[n - 1], boxes[n]):
            groups.append([])
        groups[-1].append(line)
    return [Area("text", bounds(np.concatenate([one.quad for one in g])), g) for g in groups]


def _follows(last: Box, box: Box) -> bool:
    small, large = sorted((last.height, box.height))
    beside = abs(box.middle - last.middle) < large / 2 and box.left - last.left >= 0
    below = 0 < box.middle - last.middle < 2.2 * small and box.left < last.right
    return large < 1.5 * small and (beside or below)


def write(area: Area, lines: Sequence[TextLine], vertical: bool) -> None:
    """Give an area the text of these lines, with each formula between dollar signs."""
    written = [_with_latex(line) if line.formulas else line for line in lines]
    area.content = written[0].text if len(written) == 1 else text_of(written, vertical)
    area.latex = [span["latex"] for line in lines for span in line.formulas]


def _with_latex(line: TextLine) -> TextLine:
    text = line.text
    for span in reversed(line.formulas):
        text = f"{text[: span['start']]}${span['latex']}${text[span['end'] :]}"
    return replace(line, text=text)


def text_of(lines: Sequence[TextLine], vertical: bool) -> str:
    """The text of lines in reading order. Only a line that was ended early keeps its break."""
    lines = [line for line in lines if line.text.strip()]
    if not lines:
        return ""
    boxes = order.boxes_of(lines, vertical)
    em, edges = em_of(boxes), hull(boxes)
    text, words = lines[0].text, Vocabulary([Row(line.text, 0, 0, 0, 0, 1) for line in lines])
    for last, box, before, line in zip(boxes, boxes[1:], lines, lines[1:], strict=False):
        word = 1 if script.is_ideographic(line.text) else len(line.text.split()[0])
        ended_early = edges.right - last.right > box.width * word / len(line.text) + 2 * em
        last_option = last.left - edges.left > 6 * em and markers.item(before.text)
        if abs(box.middle - last.middle) < em / 2:
            text += f" {line.text}"
        elif ended_early or last_option or (markers.item(line.text) and _ends_item(text)):
            text += f"\n{line.text}"
        elif text[-1] == "-" and text[-2:-1].islower() and line.text[0].islower():
            text = text[:-1] + words.joint(text, line.text) + line.text
        else:
            text = script.join([text, line.text])
    return exams.one_to_a_line(text)


def _ends_item(text: str) -> bool:
    """Whether a number or a letter after it starts the next question or option."""
    opened = markers.item(text.rpartition("\n")[2])
    return bool(opened) or markers.ends_sentence(text) or text.endswith(("( )", "____"))
