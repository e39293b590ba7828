"""What stands in a line that the recogniser cannot read: blanks, fractions, powers and indices."""

import re
from collections.abc import Sequence
from dataclasses import replace

from engines.model import Job
from engines.ocr.ink import Ink
from engines.ocr.inline import blanks, brackets, fractions, latex, scripts
from engines.ocr.inline.bands import Bands
from engines.ocr.inline.splicing import Insert, spliced
from engines.ocr.quads import TextLine
from engines.ocr.recognizer import Recognizer
from spillgate.documents import script
from spillgate.result import Array

_GAMMA = re.compile("γ(?![ -]?(?:射线|射線|衰变|光子|[a-z]{3}))")


def completed(
    job: Job,
    recognizer: Recognizer,
    image: Array,
    ink: Ink,
    lines: Sequence[TextLine],
    formulas: Sequence[TextLine] = (),
) -> list[TextLine]:
    """The lines of a page whose text runs across it, in no order."""
    if not lines or ink.vertical:
        return list(lines)
    bands = Bands(ink, lines)
    known = [_insert(ink, formula) for formula in formulas]
    stacked = list(fractions.find(job, recognizer, bands))
    inserts = [*blanks.find(bands, known + stacked), *brackets.find(bands), *stacked]
    if inserts := known + [one for one in inserts if not any(_holds(k, one) for k in known)]:
        bands = Bands(ink, spliced(job, recognizer, image, bands, inserts))
    return [_with_formulas(line) for line in _without_false_gammas(scripts.in_lines(bands))]


def _insert(ink: Ink, formula: TextLine) -> Insert:
    box, source = ink.boxes_of(formula.quad), formula.text.strip("$")
    return Insert(box, box[1::2].mean(), source, source)


def _holds(insert: Insert, other: Insert) -> bool:
    middle = (other.box[:2] + other.box[2:]) / 2
    return bool((insert.box[:2] < middle).all() and (middle < insert.box[2:]).all())


def _without_false_gammas(lines: list[TextLine]) -> list[TextLine]:
    """In Chinese, an italic y is often read as γ. Among x and y with no other Greek, it is one."""
    if "γ" not in (text := "\n".join(line.text for line in lines)) or re.search("[αβδ-ορ-ω]", text):
        return lines
    if not script.is_ideographic(text) or not {"x", "y"} <= set(re.findall("[A-Za-z]+", text)):
        return lines
    return [replace(line, text=_GAMMA.sub("y", line.text)) for line in lines]


def _with_formulas(line: TextLine) -> TextLine:
    if not line.formulas and not latex.SCRIPT.search(line.text):
        return line
    return replace(line, formulas=latex.spans(line.text, line.formulas))
